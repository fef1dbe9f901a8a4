#!/bin/bash
# The Debian packages: they pass lintian, document every name, and run the guide's first program.
# shellcheck source=tests/package/common.sh
. "$(dirname "$0")/common.sh"

cpack --config "$build/CPackConfig.cmake" -B "$work/made" >cpack.log 2>&1 || fail "$(cat cpack.log)"
lintian --fail-on error,warning --tag-display-limit 0 made/*.deb
for package in "libriffle$interface" libriffle-dev; do
    dpkg-deb --extract made/"$package"_0."$interface".*.deb root
    for holder in 'The Riffle authors' 'Yann Collet' 'Samy Al Bahra'; do
        grep -q "Copyright .*$holder" "root/usr/share/doc/$package/copyright" ||
            fail "$package lacks the notice of $holder"
    done
done

export PKG_CONFIG_PATH MANPATH=$work/root/usr/share/man
PKG_CONFIG_PATH=$(dirname "$(find "$work/root" -name riffle.pc)")
read -ra flags <<<"$(pkg-config --cflags --libs riffle)"
libdir=$(pkg-config --variable=libdir riffle)
[[ ${flags[*]} != *rpath* ]] || fail "a system package adds a run path"

# shellcheck disable=SC2016 # the backquotes are Markdown's
awk '/^```$/ && inside { exit } inside; /^```c$/ { inside = 1 }' "$source/docs/guide.md" >first.c
expected=$(sed -n '0,/<!-- prints: /s/<!-- prints: \(.*\) -->/\1/p' "$source/docs/guide.md")
"$cc" -O2 first.c "${flags[@]}" -o first
[ "$(LD_LIBRARY_PATH=$libdir ./first)" = "$expected" ] || fail "the program is wrong"

# shellcheck disable=SC2046 # the flags are meant to be split
"$cc" -O2 -static-pie first.c $(pkg-config --static --cflags --libs riffle) -o alone
[ "$(./alone)" = "$expected" ] || fail "the -static-pie program is wrong"

test -f "root/usr/share/gdb/auto-load$(realpath "$libdir/libriffle.so" | sed "s|^$work/root||")-gdb.py"

mapfile -t functions < <(nm -D --defined-only --without-symbol-versions \
    "$libdir/libriffle.so" | awk '$2 == "T" && $3 !~ /_$/ { sub(/_[0-9]+$/, "", $3); print $3 }')
man -w riffle riffle_load riffle_stat_id riffle_report RIFFLE_TYPE "${functions[@]}" >/dev/null
MANWIDTH=200 man riffle_attach >page
grep -A 1 -F 'int riffle_attach(riffle_heap *heap);' page | grep -q 'Lets this thread use heap'
