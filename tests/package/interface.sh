#!/bin/bash
# The binary interface is as recorded, and interface.py does notice when it is not.
# shellcheck source=tests/package/common.sh
. "$(dirname "$0")/common.sh"

python3 -B "$here/interface.py" check "$build/libriffle.so"

# copy_as STATE: a copy of the sources, whose changelog says that of the newest version.
copy_as() {
    rm -rf include
    mkdir -p tests/package
    cp -r "$source/include" .
    cp "$here"/interface.{py,txt} tests/package
    sed -E "0,/^## /s/^(## [^ ]+).*/\1$1/" "$source/CHANGELOG.md" >CHANGELOG.md
}

interface() {
    python3 -B tests/package/interface.py "$1" "$build/libriffle.so" >output
}

# expect_refusal ACTION WORDS...
expect_refusal() {
    ! interface "$1" || fail "'$1' accepts what it should answer with '$2'"
    for words in "${@:2}"; do
        grep -qF -- "$words" output || fail "'$1' does not say '$words': $(cat output)"
    done
}

break_interface() {
    sed -i 's/^typedef struct riffle_context {/& long added;/; s/define RIFFLE_CARD_SHIFT_ /&1 + /' \
        include/riffle/*.h
    echo 'exported riffle_gone' >>tests/package/interface.txt
}

copy_as ''
break_interface
expect_refusal record 'is released' '- field riffle_context.top' '- constant RIFFLE_CARD_SHIFT_' \
    '- exported riffle_gone'

copy_as ' (not yet released)'
break_interface
expect_refusal check 'out of date'
{ interface record && interface check; } || fail "a new number cannot be recorded: $(cat output)"

copy_as ''
sed -i 's/define RIFFLE_INTERFACE_ /&1/' include/riffle/version.h
expect_refusal record 'the version is' 'SONAME'
