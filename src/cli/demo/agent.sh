#!/bin/sh
# The scripted agent of `spar demo`. It plays every role from the request on stdin, and calls no model.
# shellcheck disable=SC2016 # The quoted text is for other files, and must not expand here.
set -eu
IFS= read -r turn

# outcome SUMMARY [MORE FIELDS]
outcome() {
    printf '{"type": "task.outcome", "status": "done", "summary": "[scripted] %s"%s}\n' "$1" "${2+, $2}"
}

# review MODE ROUND EXAMINED [FINDINGS [REQUIREMENTS]]
review() {
    printf '{"type": "review.findings", "mode": "%s", "round": %s, "examined": ["%s"], "findings": [%s], ' \
        "$1" "$2" "$3" "${4-}"
    printf '"requirements": [%s]}\n' "${5-}"
}

# finding SEVERITY CONFIDENCE LOCATION ISSUE SUGGESTION [PROOF]
finding() {
    printf '{"severity": "%s", "confidence": %s, "location": "%s", "issue": "[scripted] %s", ' "$1" "$2" "$3" "$4"
    printf '"suggestion": "%s", "proof": %s}' "$5" "${6-null}"
}

# Writes calendar.sh with this test for a leap year.
calendar() {
    printf '%s\n' '# shellcheck shell=sh' '# days_in_month MONTH YEAR' 'days_in_month() {' '    case $1 in' \
        "    2) echo \$((28 + ($1))) ;;" '    4 | 6 | 9 | 11) echo 30 ;;' '    *) echo 31 ;;' '    esac' \
        '    if [ "$2" -lt 1583 ]; then' '        echo "$2 is before the Gregorian calendar" >&2' '    fi' '}' >calendar.sh
}

# Writes days_test.sh, with this verb for the February of a common year.
tests() {
    printf '%s\n' '# shellcheck shell=sh' 'expect 1 2023 31' "$1 2 2023 28" 'expect 4 2023 30' 'expect 2 2024 29' >days_test.sh
}

case $turn in
*'"type":"draft.request","mode":"spec"'*)
    printf '%s\n' '# Spec (scripted)' '' \
        '1. February has 29 days in a leap year. ("February has 29 days in a leap year")' \
        '2. Leap years are those of the Gregorian calendar. ("follow the Gregorian calendar")' \
        '' '## Out of scope' '' '- [scripted] Checking that the year is a number.' >.spar/spec.md
    outcome "Two requirements, each quoting the ticket."
    ;;
*'"type":"review.request","mode":"spec"'*)
    review spec 1 .spar/spec.md \
        "$(finding high 80 .spar/spec.md "A year that is no number is not covered." "Specify an error.")"
    ;;
*'"type":"revise.request","mode":"spec"'*)
    printf '%s\n' '{"type": "revision", "summary": "[scripted] No change; I dispute the finding.",' \
        '"rebuttals": [{"finding_index": 0, "reasoning": "[scripted] The ticket says the caller checks it."}]}'
    ;;
*'"type":"rebut"'*)
    echo '{"type": "finding.drop", "finding_index": 0, "reason": "[scripted] So it does."}'
    ;;
*'"type":"draft.request","mode":"plan"'*)
    printf '%s\n' '# Plan (scripted)' '' '### Task 1: Give February 29 days in a leap year' '**Files:**' \
        '- Modify: `calendar.sh`' '- Test: `days_test.sh`' '' '**Depends on:** None' '' \
        '- [ ] Test a leap year, then make that pass' >.spar/plan.md
    outcome "One task."
    ;;
*'"type":"review.request","mode":"plan"'*)
    review plan 1 .spar/plan.md
    ;;
*'"type":"task.assignment"'*)
    tests skip
    calendar 1
    outcome "February has 29 days. The tests pass." '"choices": ["[scripted] A year before 1583 gets a warning, not an error."],
        "examples": [{"title": "February 2024", "command": ". ./calendar.sh; days_in_month 2 2024"}]'
    ;;
*'"type":"revise.request"'*'"cause":"objection"'*)
    tests expect
    calendar '$2 % 4 == 0'
    echo '{"type": "revision", "summary": "[scripted] Restored the test, and made every fourth year a leap year.", "rebuttals": []}'
    ;;
*'"type":"review.request","mode":"diff"'*'"round":1}'*)
    review diff 1 calendar.sh \
        "$(finding high 95 calendar.sh:5 "1900 gets 29 days, but was no leap year." "Add the century rule." \
            '{"path": "century_test.sh", "content": "expect 2 1900 28\nexpect 2 2000 29\n"}')"
    ;;
*'"type":"revise.request","mode":"diff"'*)
    calendar '$2 % 4 == 0 && ($2 % 100 != 0 || $2 % 400 == 0)'
    echo '{"type": "revision", "summary": "[scripted] Added the century rule.", "rebuttals": []}'
    ;;
*'"type":"review.request","mode":"diff"'*)
    review diff 2 calendar.sh \
        "$(finding low 85 calendar.sh:5 "The rule would read better with a name." "Extract is_leap_year.")" \
        '{"quote": "February has 29 days in a leap year", "tests": ["month 2 of 2024 has 29 days"]},
         {"quote": "follow the Gregorian calendar", "tests": ["month 2 of 2000 has 29 days", "month 2 of 1900 has 28 days"]}'
    ;;
*)
    echo "the demo's script has no reply to this request" >&2
    exit 1
    ;;
esac
