#!/bin/bash
# The gdb script, as gdb finds it beside a stripped library: on a process and a core, in C and C++.
# shellcheck source=tests/package/common.sh
. "$(dirname "$0")/common.sh"

install_riffle
strip "$libdir/libriffle.so"

# debug TARGET... <COMMANDS
debug() {
    cat >commands
    gdb -nx -batch -iex 'set debuginfod enabled off' -iex "add-auto-load-safe-path $work" "$@" \
        -x commands >output 2>&1 || fail "$(cat output)"
    ! grep -q 'Python Exception' output || fail "$(cat output)"
}

expect() {
    for pattern; do
        grep -qE -- "${pattern//ADDRESS/0x[0-9a-f]+}" output || fail "no '$pattern' in: $(cat output)"
    done
}

# examine GDB_ARGUMENTS...
examine() {
    debug "$@" <<'EOT'
print *node
print $riffle_load(node->next)->value + $riffle_load(node->narrow)->value
riffle object root
riffle object &node->value
riffle object node->name
riffle object node->large
riffle object &kept
riffle threads
riffle heap
EOT
    expect '\{next = ADDRESS, name = ADDRESS "first", weak = ADDRESS, large = ADDRESS,' \
        'tagged ADDRESS -> ADDRESS \(struct node\), tagged 0x6' '^[$]2 = 84$' \
        '^ADDRESS: struct node; 72 bytes, old, region [0-9]+ \(regular\), pinned; heap ADDRESS "main"' \
        '\.narrow = ADDRESS \(struct node\)' '\.tagged\[1\] = tagged 0x6$' 'is 56 bytes into' \
        ' of length 6; 16 bytes, young' ' of length 100000; 800016 bytes, large' '\[31\] = 0x0' \
        'is in no heap' 'thread 1 \(LWP [0-9]+\): running, last .*<main' 'max_heap 16384K' ' 0 full'
}

for compiler in "gcc -xc" "g++ -xc++" "clang -xc" "clang++ -xc++"; do
    $compiler -g -O0 "$here/tools/debugged.c" "${flags[@]}" -o program
    examine program -ex 'break stop' -ex run -ex 'gcore core'
    examine program core
done

classes_examine() {
    debug classes "$@" <<'EOT'
print *$riffle_load(top)
print $riffle_load($riffle_load(top)->part)->value + $riffle_load(part)->value
print $riffle_load($riffle_load(top)->watched)->value
print top
print $riffle_load(held)->value + $riffle_load(faint)->value + 1
riffle object part
riffle object handle
EOT
    expect '\{whole = ADDRESS, part = ADDRESS, none = 0x0, watched = ADDRESS\}' '^[$]2 = 84$' \
        '^[$]3 = 42$' '^[$]4 = .*: ADDRESS$' '^[$]5 = 85$' \
        'is 8 bytes into' '^ADDRESS: both; 24 bytes'
    ! grep -q 'in no heap' output || fail "$(cat output)"
}

for compiler in g++ clang++; do
    $compiler -std=c++17 -g -O0 "$here/tools/debugged.cpp" "${flags[@]}" -o classes
    classes_examine -ex 'break stop' -ex run -ex 'gcore classes.core'
    classes_examine classes.core
done

for way in page word; do
    RIFFLE_POISON=1 debug program -ex "run $way" <<<'gcore core'
    expect '^Riffle: .*The pointer is stale'
    debug program core <<<'riffle fault'
    expect '^Riffle: .*The pointer is stale'
done
debug program -ex 'run word' <<<'riffle fault'
expect 'does not look like'

# Stops the collector between moving the objects and updating the slots. That takes its symbols.
gcc -g -O0 "$here/tools/debugged.c" -Iprefix/include "$libdir/libriffle.a" -lck -pthread -o static
RIFFLE_HEURISTICS=aggressive debug static -x prefix/share/riffle/riffle_gdb.py \
    -ex 'break updater_begin if kept' -ex run <<'EOT'
print $riffle_load(root) != root.riffle_pointer_[0]
print $riffle_load($riffle_load(root)->next)->value
riffle object root.riffle_pointer_[0]
riffle heap
EOT
expect '^[$]1 = 1$' '^[$]2 = 42$' 'has moved to' ': moving$'
