#!/bin/sh
# The examples keep their command-line options. Usage: examples.sh demo|kv|scheme PROGRAM
set -eux

case $1 in
demo)
    "$2" --help | grep -e --seconds
    ;;
kv)
    # With --help it reads the options before it, and opens no port.
    "$2" --port 0 --threads 2 --metrics-port 0 --help
    ;;
scheme)
    file=$(mktemp)
    trap 'rm -f "$file"' EXIT
    echo '(define pair (cons 40 2)) (gc) (display (+ (car pair) (cdr pair)))' >"$file"
    output=$(RIFFLE_MAX_HEAP=32m "$2" --threads 1 --stack 16 "$file")
    [ "$output" = 42 ]
    ;;
*)
    exit 2
    ;;
esac
