#!/bin/bash
# The installed library in hosts that are built or run in unusual ways.
# shellcheck source=tests/package/common.sh
. "$(dirname "$0")/common.sh"

# A static jemalloc is set up by a constructor of the program's, as a static Riffle is.
check_jemalloc() {
    install_riffle
    "$cc" -O2 -Iprefix/include "$here/hosts/forking.c" "$libdir/libriffle.a" -lck -pthread \
        -l:libjemalloc_pic.a -lm -o forking
    MALLOC_CONF=tcache:false,narenas:1 timeout 120 ./forking
}

check_exceptions() {
    install_riffle
    c++ -O2 "$here/hosts/throwing.cc" "${flags[@]}" -o throwing
    ./throwing
}

check_hiding() {
    install_riffle
    for compiler in gcc clang "clang -fsanitize=safe-stack"; do
        $compiler -O2 -Wall -Wextra -Werror "$here/hosts/hiding.c" "${flags[@]}" -o hiding
        ./hiding || fail "a local was lost under $compiler"
    done
}

# A plugin with the static library can be unloaded. No call from either library is bound lazily.
check_unloading() {
    install_riffle
    "$cc" -O2 -DPLUGIN -shared -fPIC -fno-plt -Wl,-z,lazy -Iprefix/include "$here/hosts/unloading.c" \
        "$libdir/libriffle.a" -lck -pthread -o plugin.so
    "$cc" -D_GNU_SOURCE "$here/hosts/unloading.c" -pthread -ldl -o unloading
    ./unloading ./plugin.so
    # These come from libc's own static part, and from the compiler's start files.
    if readelf -rW plugin.so | grep JUMP_SLOT | grep -vE '__register_atfork|__cxa_(atexit|finalize)'; then
        fail "the static library calls that through the lazy binder"
    fi
    readelf -d "$libdir/libriffle.so" | grep -q BIND_NOW
}

# Turkish has a dotless "i", and a comma in numbers.
check_locale() {
    install_riffle
    localedef -i tr_TR -f ISO-8859-9 "$work/dotless"
    "$cc" "$here/hosts/localized.c" "${flags[@]}" -o localized
    LOCPATH=$work LC_ALL=dotless RIFFLE_MAX_HEAP=16.5MIB RIFFLE_MODE=PASSIVE RIFFLE_LOG=stdout \
        RIFFLE_INTERRUPT_SIGNAL=SIGRTMIN RIFFLE_UNCOMMIT_DELAY=1MIN ./localized >output
    grep -q 'max_heap=16896k' output
    grep -q 'mode=passive' output
    if grep '[0-9],[0-9]' output; then
        fail "a number has a comma"
    fi
}

# The system calls in some of systemd's groups, which may hold other groups.
systemd_calls() {
    local name
    for name in $(systemd-analyze syscall-filter "$@" | sed -n 's/^  *\([@a-z_]\)/\1/p'); do
        if [[ $name == @* ]]; then systemd_calls "$name"; else echo "$name"; fi
    done
}

check_filter() {
    install_riffle
    "$cc" -O2 -D_GNU_SOURCE "$here/hosts/filtered.c" "${flags[@]}" -lseccomp -o filtered
    # shellcheck disable=SC2016 # the backquotes are Markdown's
    mapfile -t calls < <(sed -n '/^## System calls/,/^## Stragglers/p' "$source/docs/production.md" |
        grep '^|' | grep -o '`[a-z0-9_]*`' | tr -d '`' | grep -vx mlockall)
    systemd_calls @system-service | grep -vxFf <(systemd_calls @privileged @resources) >allowed
    if printf '%s\n' "${calls[@]}" | grep -vxFf allowed; then
        fail "systemd's usual filter forbids that call"
    fi
    ./filtered "${calls[@]}" 2>errors || { status=$? && cat errors >&2 && exit "$status"; }
    grep -q 'has kept the collector waiting' errors
    grep -q 'cannot write the trace' errors
    grep -q 'cannot write the snapshot' errors
    if (ulimit -c 0 && ./filtered "${calls[@]/#tgkill/read}" && true) 2>/dev/null; then
        fail "the filter lets through a call that is not listed"
    fi
}

"check_$check"
