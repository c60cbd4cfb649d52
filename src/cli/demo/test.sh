#!/bin/sh
# shellcheck disable=SC1090,SC1091 # These files are beside this one only in the sample project.
. ./calendar.sh

# expect MONTH YEAR DAYS
expect() {
    days=$(days_in_month "$1" "$2")
    if [ "$days" != "$3" ]; then
        echo "FAIL: month $1 of $2 has $3 days, not $days"
        exit 1
    fi
}

expect 1 2023 31
expect 2 2023 28
expect 4 2023 30

for more in ./*_test.sh; do
    [ ! -f "$more" ] || . "$more"
done
