#!/bin/sh
# Commits what is staged to a copy of the repository, so that the hooks run and can stage or stash.
# Arguments: FOLDER, which gets the copy, and then the `message` and the `paths` that the hooks changed.
set -e
exec 2>&1
where() { git rev-parse --path-format=absolute "$@"; }
hooks=$(where --git-path hooks) own=$(where --git-dir) common=$(where --git-common-dir)
branch=$(git symbolic-ref HEAD) format=$(git rev-parse --show-object-format)
refs=$(git for-each-ref --format='update %(refname) %(objectname)' refs/heads refs/tags)

export GIT_DIR="$1/git" GIT_WORK_TREE="$PWD"
rm -rf "$GIT_DIR"
git init --quiet --template= --object-format="$format"
mkdir -p "$GIT_DIR/objects/info"
echo "$common/objects" >"$GIT_DIR/objects/info/alternates"
for file in "$own/index" "$own"/sharedindex.* "$common/shallow"; do
    [ ! -f "$file" ] || cp -p "$file" "$GIT_DIR"
done
echo "$refs" | git update-ref --stdin
git symbolic-ref HEAD "$branch"
staged=$(git write-tree)
git config include.path "$common/config"
git -c core.hooksPath="$hooks" -c gc.auto=0 -c maintenance.auto=false commit --quiet --no-gpg-sign --cleanup=whitespace --file=-
git log -1 --format=%B >"$1/message"
git diff-tree -r -z --name-only "$staged" HEAD >"$1/paths"
