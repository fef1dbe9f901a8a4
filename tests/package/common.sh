#!/bin/bash
# What the scripts in this folder share. Each is run as: SCRIPT CHECK SOURCE_DIR BUILD_DIR
# shellcheck disable=SC2034 # the variables are for those scripts
set -euo pipefail

check=$1 source=$2 build=$3
here=$source/tests/package
cc=${CC:-cc}
interface=$(sed -n 's/^#define RIFFLE_INTERFACE_ //p' "$source/include/riffle/version.h")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

expect_sum() {
    [ "$("$1")" = 499500 ] || fail "$1 gave the wrong sum"
}

# Installs, and then moves the result: nothing in it may depend on where it was put.
install_riffle() {
    cmake --install "$build" --prefix "$work/first" >/dev/null
    mv first prefix
    PKG_CONFIG_PATH=$(dirname "$(find "$work/prefix" -name riffle.pc)")
    export PKG_CONFIG_PATH
    read -ra flags <<<"$(pkg-config --cflags --libs riffle)"
    libdir=$(pkg-config --variable=libdir riffle)
}
