#!/bin/sh
# Turn the series into commits on a PostgreSQL tree, and export it again.
#
#   edit.sh import TREE   apply the patches as commits on a new branch
#   edit.sh export TREE   replace the patches with that branch's commits
#
# TREE is a git checkout of PostgreSQL 18 or an unpacked release tarball.
set -eu

branch=flushcheck-series
base=flushcheck-base
patches=$(cd "$(dirname "$0")" && pwd)

die() {
    echo "edit.sh: $*" >&2
    exit 2
}

import_series() {
    if [ ! -e .git ]; then
        git init --quiet
        git add --all --force
        git commit --quiet --message "Import PostgreSQL"
    fi
    git diff --quiet HEAD || die "$PWD has uncommitted changes"
    if git show-ref --quiet "refs/heads/$branch" "refs/tags/$base"; then
        die "$PWD already has branch $branch or tag $base"
    fi
    git tag "$base"
    git switch --quiet --create "$branch"
    git am --3way "$patches"/*.patch
}

export_series() {
    [ -e .git ] && git merge-base --is-ancestor "$base" "$branch" 2>/dev/null ||
        die "$PWD has no branch $branch that starts at tag $base"
    [ -n "$(git rev-list "$base..$branch")" ] || die "branch $branch has no commits"
    staging=$(mktemp -d)
    trap 'rm -rf "$staging"' EXIT
    git format-patch --quiet --zero-commit --no-signature --abbrev=10 \
        --output-directory "$staging" "$base..$branch"
    rm -f "$patches"/*.patch
    cp "$staging"/*.patch "$patches"
    ls "$staging"
}

case "$#:${1-}" in
2:import | 2:export) ;;
*) die "usage: edit.sh import|export TREE" ;;
esac
[ -f "$2/src/backend/replication/walsender.c" ] || die "$2 is not a PostgreSQL source tree"
cd "$2"
"$1_series"
