#!/bin/sh
# Stands first on PATH as `cargo`, and has the real one run every test although some fail,
# or only the test programs that the flags in SPAR_ONLY_CARGO name, or only the tests in SPAR_ONLY_CARGO_TESTS.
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
only=${SPAR_ONLY_CARGO-}
# shellcheck disable=SC2086 # It holds several flags.
case "${only:+only} $* " in
"only test "*) shift && set -- test $only "$@" ;;
"only nextest run "*) shift 2 && set -- nextest run $only "$@" ;;
esac
tests=${SPAR_ONLY_CARGO_TESTS-}
# shellcheck disable=SC2086 # It holds several names.
case "${tests:+tests} $* " in
"tests test"*" -- "* | "tests nextest run "*) set -- "$@" $tests ;;
"tests test "*) set -- "$@" -- $tests ;;
esac
exec cargo "$@"
