#!/bin/sh
# Fails if a file of a release's folder was changed, added or removed, or if a patch is not an
# upgrade step of the changelog.
set -eu

cd "$(dirname "$0")"
for folder in */; do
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

# upgrade_steps VERSION: that part of the changelog, as one line.
upgrade_steps() {
    awk -v version="$1" '/^## / { ours = $2 == version } /^##/ { steps = /Upgrade steps/ }
        ours && steps' ../../CHANGELOG.md | tr -s ' \n' ' '
}

for patch in *.patch; do
    [ -e "$patch" ] || break
    step=$(sed -n '1s/^Step: //p' "$patch")
    if [ -z "$step" ] || ! upgrade_steps "${patch%%-*}" | grep -qF -- "**$step**"; then
        echo "$patch must start with 'Step: ' and the bold words of one of the upgrade steps" \
            "that CHANGELOG.md has for ${patch%%-*}" >&2
        exit 1
    fi
done
