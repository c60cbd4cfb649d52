#!/bin/sh
# Stands first on PATH as `go`, and has `go test` write a profile of the packages in SPAR_COVER_GO.
here=${0%/*}
case $PATH in
*"$here:"*) PATH=${PATH%%"$here:"*}${PATH#*"$here:"} ;;
*) echo "spar: $0 is not on PATH" >&2 && exit 127 ;;
esac
case " $* ${GOFLAGS-} " in
# The project's own coverage must stay as it is, and may leave out what another package's tests run.
" test "*-cover* | " test "*" -c "* | " test "*" -C "*) : >"$here/../unseen-go" ;;
" test "*)
    : >"$here/../seen-go"
    shift && set -- test "-coverpkg=$SPAR_COVER_GO" "-coverprofile=$here/../go-$$.out" "$@"
    ;;
esac
exec go "$@"
