#!/usr/bin/env bash
# Drives riffle-kv with Redis's own clients while the collector moves all that it can.
# shellcheck disable=SC2016 # a dollar sign is part of the protocol
set -euo pipefail

kv=${1:?usage: kv.sh <path to riffle-kv>}
for tool in redis-cli redis-benchmark; do
    if ! command -v "$tool" >/dev/null; then
        echo "Skipped: $tool is missing; on Debian, install redis-tools"
        exit 77
    fi
done

work=$(mktemp -d)
server=
trap '[ -z "$server" ] || kill -KILL "$server" 2>/dev/null; rm -rf "$work"' EXIT

fail() {
    echo "FAILED in ${current:-setup}: $*" >&2
    exit 1
}

# expect WANTED COMMAND...: the command's output matches the pattern.
expect() {
    local got
    got=$("${@:2}" 2>&1) || true
    # shellcheck disable=SC2053 # it is meant as a pattern
    [[ $got == $1 ]] || fail "${*:2}: wanted '$1', got '${got:0:300}'"
}

server_start() {
    local line
    rm -f "$work/output"
    mkfifo "$work/output"
    RIFFLE_HEURISTICS=aggressive RIFFLE_MAX_HEAP=$1 "$kv" --port 0 --threads 3 >"$work/output" &
    server=$!
    read -r -t 20 line <"$work/output" || fail "the server did not start"
    port=${line##*:}
}

server_stop() {
    kill "-$1" "$server"
    wait "$server" || fail "the server ended with status $? on SIG$1"
    server=
}

cli() { timeout 60 redis-cli -h 127.0.0.1 -p "$port" "$@"; }
benchmark() { timeout 60 redis-benchmark -h 127.0.0.1 -p "$port" -q "$@" >/dev/null; }
info() { cli INFO | tr -d '\r' | sed -n "s/^$1://p"; }
filler() { head -c "$1" /dev/zero | tr '\0' x; }

# exchange LINES BYTES: sends the bytes, escapes expanded, and gives that many lines of the answer.
exchange() {
    local socket
    exec {socket}<>"/dev/tcp/127.0.0.1/$port"
    printf '%b' "$2" >&"$socket"
    timeout 20 head -n "$1" <&"$socket" | tr -d '\r' | paste -s -d ' ' || echo '(timed out)'
    exec {socket}>&-
}

every_command_answers_as_redis_does() {
    expect PONG cli PING
    expect hello cli pInG hello
    expect OK cli SET a 1
    expect 1 cli get a
    expect '(nil)' cli --no-raw GET missing
    expect OK cli MSET b 2 c '' a 10
    expect '\*4 $2 10 $-1 $0  $1 2' exchange 8 'MGET a missing c b\r\n'
    expect 11 cli INCR a
    expect 1 cli INCR fresh
    expect 4 cli DBSIZE
    expect 2 cli DEL a missing b a
    expect 2 cli DBSIZE
    expect OK cli FLUSHALL
    expect 0 cli DBSIZE
    expect '(nil)' cli --no-raw GET fresh
    expect '' benchmark -n 200 -c 4 -t ping,set,get,incr,mset
}

bad_commands_get_redis_errors() {
    expect "ERR wrong number of arguments for 'get' command" cli GET
    expect "ERR wrong number of arguments for 'mset' command" cli MSET a 1 b
    expect "ERR unknown command 'nope'" cli nope
    expect 'ERR syntax error' cli SET a 1 2
    for value in '' x 1.5 ' 1' +1 01 -0 9223372036854775808; do
        expect OK cli SET n "$value"
        expect 'ERR value is not an integer or out of range' cli INCR n
    done
    expect OK cli MSET high 9223372036854775807 low -9223372036854775808
    expect 'ERR increment or decrement would overflow' cli INCR high
    expect -9223372036854775807 cli INCR low
}

keys_and_values_are_binary_safe() {
    expect '+OK $-1 $1 v' exchange 4 \
        '*3\r\n$3\r\nSET\r\n$4\r\nk\0\r\n\r\n$1\r\nv\r\nGET k\nGET "k\\x00\\r\\n"\r\n'
    head -c $((8 << 20)) /dev/urandom >"$work/value"
    expect OK cli -x SET large <"$work/value"
    echo >>"$work/value"
    cli GET large | cmp - "$work/value" || fail "a value of the largest size came back changed"
}

an_oversized_value_is_refused_before_it_is_sent() {
    expect '-ERR key or value is larger than 8 MiB' \
        exchange 1 '*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$8388609\r\n'
    expect '-ERR key or value is larger than 8 MiB +PONG' exchange 2 \
        "*3\r\n\$3\r\nSET\r\n\$8388609\r\n$(filler 8388609)\r\n\$1\r\nv\r\nPING\r\n"
}

a_malformed_request_ends_only_its_connection() {
    for request in '*x\r\n' '*99999999999\r\n' '*1\r\n:1\r\n' '*1\r\n*1\r\n' '*1\r\n$-1\r\n' \
        '*1\r\n$99999999999\r\n' '*1\r\n$4\r\nPINGxx' 'GET "open\r\n' "$(filler 20000)"; do
        # Only the end of the connection can cut the answer short of three lines.
        expect '+PONG -ERR Protocol error: +([a-zA-Z $'\''])' \
            exchange 3 "PING\r\n${request}PING\r\n"
    done
    expect PONG cli PING
}

what_clients_send_on_connecting_is_answered() {
    expect OK cli SELECT 0
    expect 'ERR DB index is out of range' cli SELECT 1
    expect 'ERR value is not an integer or out of range' cli SELECT x
    expect $'server\nriffle-kv\n*\nproto\n2\n*' cli HELLO
    expect $'server\nriffle-kv\n*\nproto\n2\n*' cli HELLO 2 SETNAME me
    expect 'NOPROTO *' cli HELLO 3
    expect 'ERR Protocol version is not an integer*' cli HELLO x
    expect 'ERR the only option of HELLO*' cli HELLO 2 AUTH user password
}

quit_answers_and_ends_the_connection() {
    expect '+PONG +OK' exchange 3 'PING\r\nQUIT\r\nSET after-quit 1\r\n'
    expect '(nil)' cli --no-raw GET after-quit
}

the_body_of_an_http_request_is_not_run() {
    expect '' exchange 1 'POST / HTTP/1.0\r\n\r\nSET posted 1\r\n'
    expect "-ERR unknown command 'PUT'" \
        exchange 2 'PUT / HTTP/1.1\r\nhOsT: localhost\r\n\r\nSET posted 1\r\n'
    expect "-ERR unknown command 'PUT'" \
        exchange 2 'PUT / HTTP/1.1\r\nhost:x\r\n\r\nSET posted 1\r\n'
    expect '(nil)' cli --no-raw GET posted
    expect '+OK $5 Host:' exchange 3 'SET post Host:\r\nGET post\r\n'
}

a_client_that_does_not_read_holds_up_nobody() {
    local socket
    expect OK cli -x SET large < <(filler 1000000)
    exec {socket}<>"/dev/tcp/127.0.0.1/$port"
    printf 'GET large\r\n%.0s' {1..1000} >&"$socket"
    read -r -t 20 -u "$socket" _
    benchmark -n 2000 -c 6 -d 1000 -t set,get
    expect 1000001 wc -c < <(cli GET large)
    expect 0 info full_cycles
    exec {socket}>&- # the server is still writing
    expect PONG cli PING
}

no_increment_is_lost_while_the_table_resizes() {
    local jobs=() job cycles moved
    expect OK cli FLUSHALL
    cycles=$(info concurrent_cycles)
    moved=$(info evacuated_bytes)
    benchmark -n 64000 -c 8 -P 16 INCR hot &
    jobs+=($!)
    benchmark -n 64000 -c 8 -P 16 -r 500 INCR counter:__rand_int__ &
    jobs+=($!)
    benchmark -n 64000 -c 4 -P 16 -r 50000 SET key:__rand_int__ value &
    jobs+=($!)
    benchmark -n 32000 -c 4 -P 16 -r 50000 DEL key:__rand_int__ &
    jobs+=($!)
    for job in "${jobs[@]}"; do
        wait "$job" || fail "redis-benchmark failed"
    done
    expect 64000 cli GET hot
    expect 64000 awk '{ sum += $1 } END { print sum }' \
        < <(seq -f 'counter:%012g' 0 499 | xargs redis-cli -h 127.0.0.1 -p "$port" MGET)
    (($(info table_resizes) > 50)) || fail "the table hardly resized"
    (($(info concurrent_cycles) > cycles)) || fail "no concurrent cycle ran"
    (($(info evacuated_bytes) > moved)) || fail "nothing was evacuated"
    { seq -f 'DEL counter:%012g' 0 499 && seq -f 'DEL key:%012g' 0 49999; } | cli --pipe >/dev/null
    expect 1 cli DBSIZE
}

# Each removal ends one run of increments, and each run starts at 1.
increments_and_removals_agree() {
    local jobs=() job starts removals
    for job in 1 2; do
        cli -r 3000 INCR raced >"$work/increments$job" &
        jobs+=($!)
    done
    removals=$(cli -r 3000 DEL raced | grep -c '^1$') || true
    wait "${jobs[@]}"
    starts=$(cat "$work"/increments? | grep -c '^1$')
    expect "$starts" echo $((removals + $(cli DEL raced)))
}

heap_fill() {
    seq -f "SET fill:%g $(filler 1000)" 20000 | cli --pipe >/dev/null 2>"$work/errors" || true
    expect 'OOM *' sort -u "$work/errors"
    expect 'OOM *' cli SET another "$(filler 2000)"
}

a_full_heap_refuses_writes_and_recovers() {
    heap_fill
    (($(info keys) > 8000)) || fail "the heap was called full at $(info keys) keys"
    expect "$(filler 1000)" cli GET fill:1
    expect 10 cli DEL fill:{1..10}
    expect OK cli SET another "$(filler 2000)"
    heap_fill
    expect OK cli FLUSHALL
    expect OK cli -x SET another < <(filler 1000000)
    expect 1 cli DBSIZE
}

bad_arguments_are_named() {
    expect 'Usage: riffle-kv*' "$kv" --help
    expect "*--port takes a number*'65536'" timeout 20 "$kv" --port 65536
    expect "*--threads takes a number*'0'" timeout 20 "$kv" --port 0 --threads 0
    expect "*cannot listen on 127.0.0.1:$port: *in use" timeout 20 "$kv" --port "$port"
}

run() {
    for current in "$@"; do
        "$current"
        echo "ok ${current//_/ }"
    done
}

server_start 128m
run every_command_answers_as_redis_does bad_commands_get_redis_errors \
    keys_and_values_are_binary_safe an_oversized_value_is_refused_before_it_is_sent \
    a_malformed_request_ends_only_its_connection a_client_that_does_not_read_holds_up_nobody \
    no_increment_is_lost_while_the_table_resizes increments_and_removals_agree \
    what_clients_send_on_connecting_is_answered quit_answers_and_ends_the_connection \
    the_body_of_an_http_request_is_not_run bad_arguments_are_named
server_stop TERM

server_start 16m
run a_full_heap_refuses_writes_and_recovers
server_stop INT
