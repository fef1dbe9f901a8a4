#!/bin/bash
# For scripts that run many steps, and keep every core busy. Tests spend much of their time asleep
# or on one thread, so work that has no deadline runs beside them, in the time that they leave.

times=$(mktemp)
declare -gA logs=() # of the steps in the background, by process id

steps_end() {
    for id in "${!logs[@]}"; do
        kill -- "-$id" 2>/dev/null || true
        rm -f "${logs[$id]}"
    done
    printf '\n%7s %7s  %s\n' seconds CPU step
    cat "$times"
    printf '%7d %7s  %s\n' "$SECONDS" '' 'in all'
    rm "$times"
}
trap steps_end EXIT

# step COMMAND...: runs it, and notes its time, or its failure.
step() {
    local TIMEFORMAT='%R %U %S' status=0 measured
    echo "=== $*"
    measured=$({ time "$@" >&3 2>&4 3>&- 4>&-; } 2>&1) || status=$?
    awk -v what="$*" -v status="$status" \
        '{ printf "%7d %7d  %s%s\n", $1, $2 + $3, what, status ? "   FAILED" : "" }' \
        <<<"${measured##*$'\n'}" >>"$times"
    return "$status"
} 3>&1 4>&2

# beside COMMAND...: starts a step in the background, with the lowest priority.
beside() {
    local log
    log=$(mktemp)
    set -m # a process group of its own, so that steps_end can stop all of it
    (
        chrt --idle --pid 0 "$BASHPID" || renice -n 19 "$BASHPID"
        step "$@"
    ) </dev/null >"$log" 2>&1 &
    logs[$!]=$log
    set +m
}

# Waits for the steps in the background, and shows their output.
steps_join() {
    local status=0
    for id in "${!logs[@]}"; do
        wait "$id" || status=$?
        cat "${logs[$id]}"
        rm "${logs[$id]}"
        unset "logs[$id]"
    done
    return "$status"
}
