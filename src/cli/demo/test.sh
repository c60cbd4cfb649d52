#!/bin/sh
# shellcheck disable=SC1090 # These files are beside this one only in the sample project.

# A shell has no coverage of its own. So each line that prints first notes, as LCOV, that it ran.
echo SF:calendar.sh >lcov.info
number=0
eval "$(while IFS= read -r line; do
    number=$((number + 1))
    case $line in *echo*)
        echo "DA:$number,0" >>lcov.info
        line="${line%%echo*}echo DA:$number,1 >>lcov.info; echo${line#*echo}"
        ;;
    esac
    printf '%s\n' "$line"
done <calendar.sh)"

count=0 failures=0
echo "TAP version 13"
trap 'echo "1..$count"; exit $failures' EXIT

# expect MONTH YEAR DAYS
expect() {
    count=$((count + 1)) days=$(days_in_month "$1" "$2")
    [ "$days" = "$3" ] || { failures=1 && printf 'not '; }
    echo "ok $count - month $1 of $2 has $3 days"
}

skip() {
    count=$((count + 1))
    echo "ok $count - month $1 of $2 has $3 days # SKIP"
}

for more in ./*_test.sh; do
    . "$more"
done
