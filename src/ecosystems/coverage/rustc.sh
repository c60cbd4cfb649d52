#!/bin/sh
# Cargo's wrapper for the workspace's own crates. It has rustc count which code runs.
case " $* " in
*" --crate-name build_script_"* | *" --crate-type proc-macro "* | *" --print"*) ;;
*" --crate-name "*)
    # shellcheck disable=SC2086 # It holds several flags.
    set -- "$@" ${SPAR_COVER_RUST-}
    ;;
esac
exec "$@"
