# shellcheck shell=sh disable=SC2154 # The lines above this one set these variables.
# Runs a command in a checkout of the base, which is set up and built at its first use.
cd "$base" || exit 125
if [ ! -e "$ready" ]; then
    if ! sh -ec "$prepare" >"$ready.log" 2>&1; then
        cat "$ready.log" >&2
        echo "The base could not be set up or built, so the command did not run." >&2
        exit 125
    fi
    : >"$ready"
fi
[ $# = 1 ] && exec sh -c "$1"
exec "$@"
