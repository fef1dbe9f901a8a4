#!/bin/bash
# Copies the releases' programs to FOLDER, and applies every upgrade step to the copies. A file that
# comes out as it was is left alone, so that it is not compiled again.
# usage: upgrade.sh FOLDER
set -euo pipefail
shopt -s nullglob

here=$(dirname "$(realpath "$0")")
mkdir -p "$1"
folder=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"

for release in "$here"/*/; do
    cp -r "$release" .
done
while read -r step; do
    patch --strip=1 --fuzz=0 --force --quiet --no-backup-if-mismatch --input="$step"
done < <(find "$here" -maxdepth 1 -name '*.patch' | sort --version-sort)

for file in */*; do
    cmp -s "$file" "$folder/$file" || cp --parents "$file" "$folder"
done
