#!/bin/bash
# Riffle as its users get it. usage: test.sh CHECK SOURCE_DIR BUILD_DIR
# shellcheck source=tests/package/common.sh
. "$(dirname "$0")/common.sh"

# expect_malloc PROGRAM LIBRARY
expect_malloc() {
    LD_BIND_NOW=1 LD_DEBUG=bindings "$1" 2>loader.log >/dev/null
    grep -q "libriffle[^ ]* .* to [^ ]*/$2.*\`aligned_alloc'" loader.log ||
        fail "in $1, the library does not take its records from $2"
}

build_consumer() {
    cmake -S "$here/consumer" -B consumer "$@" >/dev/null
    cmake --build consumer -j "$(nproc)" >/dev/null
    for program in with-shared with-static all-static static-pie; do
        expect_sum consumer/$program
    done
}

check_installed() {
    install_riffle
    build_consumer -DCMAKE_PREFIX_PATH="$work/prefix"
    "$cc" "$here/consumer/main.c" "${flags[@]}" -o by-pkg-config
    expect_sum ./by-pkg-config

    if ldd "$libdir/libriffle.so" | grep -E 'malloc|libstdc\+\+'; then
        fail "the library brings in an allocator or the C++ runtime"
    fi
    expect_malloc ./by-pkg-config libc.so
    "$cc" "$here/consumer/main.c" "${flags[@]}" -Wl,--no-as-needed -ltcmalloc_minimal -o on-tcmalloc
    expect_sum ./on-tcmalloc
    expect_malloc ./on-tcmalloc libtcmalloc

    { nm -D --defined-only "$libdir/libriffle.so" && nm -g --defined-only "$libdir/libriffle.a"; } |
        awk 'NF == 3 { sub(/@.*/, "", $3); print $3 }' | sed "s/_$interface\$/_N/" |
        LC_ALL=C sort -u >exported
    diff "$here/exported.txt" exported || fail "the exported names have changed"

    if nm -D --defined-only "$libdir/libriffle.so" | grep -vE "@@riffle_$interface\$| A riffle_"; then
        fail "that name has no symbol version"
    fi

    "$cc" -DEXPECTED="\"$(pkg-config --modversion riffle)\"" "$here/version.c" "${flags[@]}" -o version
    ./version

    for kind in -static -static-pie; do
        # shellcheck disable=SC2046 # the flags are meant to be split
        "$cc" "$kind" -fPIE "$here/consumer/main.c" $(pkg-config --cflags --libs riffle-static) -o alone
        expect_sum ./alone
    done

    "$cc" "$here/plugin_host.c" -o plugin-host
    ./plugin-host "$libdir/libriffle.so"

    sed -i 's/define RIFFLE_INTERFACE_ .*/define RIFFLE_INTERFACE_ 0/' prefix/include/riffle/version.h
    if "$cc" "$here/consumer/main.c" "${flags[@]}" -o stale 2>errors; then
        fail "a program with other inline layouts links"
    fi
    grep -q riffle_context_layout_0 errors
}

check_fetched() {
    build_consumer -DSOURCE="$source"
    if grep -iE 'cmocka|tcmalloc' consumer/CMakeCache.txt ||
        find consumer -name 'test_support*' -o -name 'bench-*' -o -name 'riffle-demo*' | grep .; then
        fail "FetchContent brings tests, benchmarks or examples"
    fi
    cmake -S "$source" -B untested -DBUILD_TESTING=OFF >/dev/null
    if grep -i cmocka untested/CMakeCache.txt; then
        fail "BUILD_TESTING=OFF still needs cmocka"
    fi
}

compiles() {
    # shellcheck disable=SC2086 # a compiler with its options
    $1 -Wall -Wextra -Werror -fsyntax-only -I"$source/include" - 2>errors <<EOT
#include <riffle.h>
struct other;
struct node { RIFFLE_REF(struct node) next; long value; struct node *raw; };
struct box { RIFFLE_TAGGED(1, 1) word; RIFFLE_WEAK_REF(struct node) weak; struct node node; };
struct wide { char c __attribute__((aligned(32))); };
void use(struct node *n, struct other *o);
$2
void use(struct node *n, struct other *o) { (void)n; (void)o; $3; }
EOT
}

# Code that must fail with one error, which is our static assertion.
explains() {
    ! compiles "$compiler" "$1" "$2" || fail "$compiler accepts: $1 $2"
    if [ "$(grep -c 'error:' errors)" != 1 ] || ! grep -q "error: static.assert.*$3" errors; then
        cat errors
        fail "$compiler does not explain: $1 $2"
    fi
}

check_header() {
    install_riffle
    for compiler in "gcc -xc -std=c99" "clang -xc -std=c99" "g++ -xc++ -std=c++17" \
        "clang++ -xc++ -std=c++17"; do
        if ! command -v "${compiler%% *}" >/dev/null; then
            echo "Skipped: ${compiler%% *} is not installed"
            continue
        fi
        $compiler -O2 -Wall -Wextra -Werror "$here/consumer/barriers.c" "${flags[@]}" -o program
        ./program || fail "$compiler: a barrier's slow path changes a local"
        $compiler -O0 -Werror -Wframe-larger-than=200 -c "$here/consumer/barriers.c" \
            -I"$source/include" -o barriers.o || fail "$compiler: barriers make large frames"
        $compiler -O2 -Wall -Wextra -Werror "$here/consumer/main.c" "${flags[@]}" -o program
        expect_sum ./program
        compiles "$compiler" 'RIFFLE_TYPE(t, struct node, next);' 'riffle_store(&n->next, n)' ||
            fail "$compiler refuses correct code"
        for misuse in 'n->next->value = 1' 'n->next = n' '(void)(n->next == n)' \
            'riffle_store(&n->next, o)' 'riffle_store(&n->raw, n)' 'o = riffle_load(&n->next)' \
            'struct node m = {{n}, 0, n}; (void)m' \
            'static struct box b; n->value = (long)b.word'; do
            ! compiles "$compiler" '' "$misuse" || fail "$compiler accepts: $misuse"
        done
        for misuse in 'struct node, value' 'struct node, raw' 'struct wide'; do
            ! compiles "$compiler" "RIFFLE_TYPE(t, $misuse);" '' || fail "$compiler accepts: $misuse"
        done
        compiles "$compiler" 'RIFFLE_TYPE(t, struct node, next); struct box b;
            RIFFLE_TYPE(u, struct box, word, weak, RIFFLE_EMBED(node, t));' \
            'riffle_store_word(&b.word, riffle_load_word(&b.word) + riffle_is_cleared(&b.weak));
            riffle_copy_weak(&b.weak, &b.weak); riffle_root_add(NULL, &b.word, 1); n = riffle_fix(n)' ||
            fail "$compiler refuses correct code: $(cat errors)"
        explains 'RIFFLE_TYPE(t, struct node, raw);' '' 'not a slot'
        explains 'RIFFLE_TYPE(t, struct box, node);' '' 'RIFFLE_EMBED'
        explains 'RIFFLE_TYPE(t, struct box, word); RIFFLE_TYPE(u, struct box, RIFFLE_EMBED(node, t));' \
            '' 'not of the type'
        explains 'typedef RIFFLE_TAGGED(8, 8) word;' '' 'the mask must lie'
        explains '' 'n = riffle_load(n->next)' 'the address of a RIFFLE_REF'
        explains '' 'riffle_store(n->next, n)' 'the address of a RIFFLE_REF'
        explains '' 'n = riffle_load(&n->raw)' 'the address of a RIFFLE_REF'
        explains '' 'n->value = (long)riffle_load_word(&n->next)' 'the address of a RIFFLE_TAGGED'
        explains 'struct box b;' 'riffle_root_add(NULL, &b.weak, 1)' 'cannot be a root'
        explains 'struct box b;' 'riffle_store_word(&b.word, 3.75)' 'not its value'
        explains '' '(void)RIFFLE_NEW_WORDS(long, 1)' 'the address of a RIFFLE_TAGGED'
        explains '' 'n->value = riffle_is_cleared(&n->next)' 'RIFFLE_WEAK_REF'
    done
}

# The build has run the C++ tests under its own compiler, as C++17. Here they run under the other as
# C++20, and the containers' under libc++.
check_cpp() {
    install_riffle
    local tests=$source/tests/cpp other=clang++
    "$cc" --version | grep -q clang && other=g++
    python3 -B "$tests/refusals.py" g++ -std=c++17 -Iprefix/include
    python3 -B "$tests/refusals.py" clang++ -std=c++20 -Iprefix/include
    for name in objects everyday locals threads coroutines; do
        cpp_run "$other" -std=c++20 -O2 "$tests/$name.cpp"
    done
    for name in twins mistakes; do
        cpp_run "$other" -std=c++20 -O0 "$tests/$name.cpp"
    done
    cpp_run clang++ -std=c++17 -stdlib=libc++ -O1 "$tests/containers.cpp" "$tests/hidden.cpp"
}

cpp_run() {
    "$@" -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror "${flags[@]}" -lcmocka -o program
    RIFFLE_HEURISTICS=aggressive ./program
}

check_docs() {
    install_riffle
    python3 "$source/tests/docs/check.py" "$source" "$cc" "${flags[@]}"
}

"check_$check"
