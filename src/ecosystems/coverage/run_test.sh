#!/bin/sh
# Cargo's runner of test programs. It notes each, since only the program says which lines its counters stand for.
folder=${0%/*}/..
: >"$folder/seen-rust"
case $1 in
# rustdoc deletes a doc test's program as soon as that has run.
*/rust_out)
    count() { kept=$#; }
    count "$folder"/doctest-*
    if [ "$kept" -lt 300 ] && cp "$1" "$folder/doctest-$$"; then
        echo "$folder/doctest-$$" >>"$folder/programs"
    else
        : >"$folder/unseen-rust"
    fi
    ;;
/*) echo "$1" >>"$folder/programs" ;;
*) echo "$PWD/$1" >>"$folder/programs" ;;
esac
exec "$@"
