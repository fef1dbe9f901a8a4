#!/bin/sh
# Fails if a file of a release's folder was changed, added or removed.
set -eu

for folder in "$(dirname "$0")"/*/; do
    (
        cd "$folder"
        sha256sum --check --strict --quiet SHA256SUMS
        for file in *; do
            if [ "$file" != SHA256SUMS ] && ! cut -c 67- SHA256SUMS | grep -qxF -- "$file"; then
                echo "$folder$file was added after the release" >&2
                exit 1
            fi
        done
    )
done
