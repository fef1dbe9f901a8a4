#!/bin/bash
# Sanitizers and Valgrind on a program that links the installed library, which was built for none.
# shellcheck source=tests/package/common.sh
. "$(dirname "$0")/common.sh"

tool=()

# programs_build COMPILER FLAGS...
programs_build() {
    for program in correct faulty; do
        "$@" -g -O1 "$here/tools/$program.c" "${flags[@]}" -o $program
    done
}

# expect_clean ROUNDS [destroy]
expect_clean() {
    for options in max_heap=16m max_heap=16m,heuristics=aggressive max_heap=8m,mode=passive; do
        "${tool[@]}" ./correct "$options,late_warning=0" "$@" 2>errors || fail "$options: $(cat errors)"
        [ ! -s errors ] || fail "$options: $(cat errors)"
    done
}

# released_expect_clean COMPILER FLAGS...
released_expect_clean() {
    for name in frames objects threads weak; do
        "$@" -g -O1 -D_GNU_SOURCE "$build/tests/released/upgraded/a7cd2e4/$name.c" "${flags[@]}" \
            -lcmocka -o released
        "${tool[@]}" ./released >output 2>&1 || fail "$name: $(cat output)"
    done
}

# expect_report OPTIONS MISTAKE WORDS
expect_report() {
    if "${tool[@]}" ./faulty "max_heap=16m,$1" "$2" 2>errors; then
        fail "$2 is missed with $1"
    fi
    { [ "$(sed -n 1p errors)" = ready ] && grep -q "$3" errors; } || fail "$2: $(cat errors)"
}

expect_overruns_reported() {
    for mistake in 5 13 16 20000 200000 13c 16f; do
        expect_report heuristics=aggressive $mistake "$1"
    done
    expect_report poison=on 13c "$1"
}

check_asan() {
    for compiler in gcc clang; do
        programs_build $compiler -fsanitize=address
        expect_clean 20000
        ./correct max_heap=16m,poison=on 200
        expect_overruns_reported 'WRITE of size 1'
    done
    released_expect_clean gcc -fsanitize=address
    programs_build gcc -fsanitize=leak
    expect_clean 1000
}

check_tsan() {
    export TSAN_OPTIONS=atexit_sleep_ms=0
    for compiler in gcc clang; do
        programs_build $compiler -fsanitize=thread
        expect_clean 20000
        expect_report '' race 'data race'
    done
    released_expect_clean gcc -fsanitize=thread
    for name in containers threads coroutines; do
        local files=("$source/tests/cpp/$name.cpp")
        [ $name != containers ] || files+=("$source/tests/cpp/hidden.cpp")
        g++ -std=c++20 -g -O1 -fsanitize=thread "${files[@]}" "${flags[@]}" -lcmocka -o program
        ./program >output 2>&1 || fail "$name: $(cat output)"
    done
}

check_valgrind() {
    tool=(valgrind --quiet --error-exitcode=1 --leak-check=full --fair-sched=yes)
    programs_build gcc
    expect_clean 2000
    released_expect_clean gcc
    "${tool[@]}" ./correct max_heap=16m,poison=on 40 destroy
    expect_overruns_reported 'Invalid write of size 1'
    expect_report '' unset 'uninitialised'
}

install_riffle
"check_$check"
