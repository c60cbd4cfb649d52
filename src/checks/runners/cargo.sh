#!/bin/sh
# Stands first on PATH as `cargo`, and has the real one run every test although some fail.
here=${0%/*}
case $PATH in
*"$here:"*) PATH=${PATH%%"$here:"*}${PATH#*"$here:"} ;;
*) echo "spar: $0 is not on PATH" >&2 && exit 127 ;;
esac
case " $* " in
*fail-fast\ * | *\ --max-fail* | *\ --no-run\ *) ;;
" test "*) shift && set -- test --no-fail-fast "$@" ;;
" nextest run "*) shift 2 && set -- nextest run --no-fail-fast "$@" ;;
esac
exec cargo "$@"
