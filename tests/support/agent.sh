#!/bin/sh
# A scripted `command` agent that plays every role. Usage: agent.sh FOLDER
#
# It names each turn in a few words, such as "draft spec", "review diff 2" or "task 1", and runs
# FOLDER/rules.sh, which may reply. If that does not, it does the simplest right thing.
# shellcheck disable=SC2034,SC2119,SC2120,SC2317 # The rules use these variables, functions and arguments.
FOLDER=$1
# Under Landlock, nothing new can be made beside the repository.
RECORDS=$FOLDER/records
[ -d "$RECORDS" ] || mkdir "$RECORDS"
# macOS has none.
setsid=$(command -v setsid >/dev/null && echo setsid)
IFS= read -r input
head=${input%%,\"prompt\":*}

field() {
    case $head in
    *\"$1\":*) value=${head#*\""$1"\":} && value=${value%%[,\}]*} && value=${value#\"} && echo "${value%\"}" ;;
    esac
}

mode=$(field mode) round=$(field round) task=$(field task) index=$(field finding_index)
attempt=$(field attempt) tier=$(field tier) artifact=$(field artifact_ref) name=$(field name) ticket=$(field ticket)
case $(field type) in
draft.request) turn="draft $mode" ;;
review.request) case $name in reviewer:*) turn="panel ${name#*:} $round" ;; *) turn="review $mode $round" ;; esac ;;
consolidate.request) turn=consolidate ;;
tests.request) turn=tests ;;
setup.request) turn=setup ;;
revise.request) turn="revise $mode $round" ;;
rebut) turn="rebut $round" ;;
task.assignment) turn="task $task" ;;
context.request) turn="context $task" ;;
esac
printf '%s\n' "$input" >"$RECORDS/input-$$.json"
echo "start $$ $turn" >>"$RECORDS/calls"

# True the first time only.
once() { mkdir "$RECORDS/once-${1-$turn}" 2>/dev/null; }

reply() {
    echo "end $$ $turn" >>"$RECORDS/calls"
    printf '%s\n' "$1"
    ${AFTER_REPLY-exit 0}
}

# Waits to be stopped, with a tool that leaves its session and ignores SIGTERM.
hang() {
    daemon
    echo >>"$FOLDER/hanging"
    exec sleep 600
}

# Waits until the test writes the file `go`.
hold() {
    echo >>"$FOLDER/hanging"
    until [ -f "$FOLDER/go" ]; do sleep 0.02; done
}

daemon() {
    # shellcheck disable=SC2016 # The inner shell expands these.
    $setsid sh -c 'trap "" TERM; echo $$ >>"$0/daemons"; exec sleep 600' "$FOLDER" </dev/null >/dev/null 2>&1 &
    until grep -qx "$!" "$FOLDER/daemons" 2>/dev/null; do sleep 0.01; done
}

# outcome [STATUS [SUMMARY [MORE FIELDS]]]
outcome() { reply "{\"type\": \"task.outcome\", \"status\": \"${1-done}\", \"summary\": \"${2-Scripted.}\"${3+, $3}}"; }

# finding [SEVERITY [CONFIDENCE [ISSUE [LOCATION [MORE FIELDS]]]]]
finding() {
    printf '{"severity": "%s", "confidence": %s, "issue": "%s", "location": "%s", "suggestion": "Handle it."%s}' \
        "${1-high}" "${2-90}" "${3-The empty case is missed.}" "${4-nowhere:1}" "${5+, $5}"
}

# review [FINDINGS [MORE FIELDS]]
review() {
    [ "$mode" = diff ] && artifact=$(git diff --name-only "$artifact" | while read -r path; do printf '%s ' "$path"; done)
    reply "{\"type\": \"review.findings\", \"mode\": \"$mode\", \"round\": $round, \"findings\": [${1-}],
        ${2-\"examined\": [\"$artifact\"]}}"
}

revision() { reply "{\"type\": \"revision\", \"summary\": \"Revised in round $round.\", \"rebuttals\": [${1-}]}"; }
rebuttal() { echo "{\"finding_index\": ${1-0}, \"reasoning\": \"The ticket asks for it.\"}"; }
drop() { reply "{\"type\": \"finding.drop\", \"finding_index\": $index, \"reason\": \"Agreed.\"}"; }

# shellcheck source=/dev/null
. "$FOLDER/rules.sh"

case $turn in
"draft spec") echo "# Spec" >"$artifact" && outcome ;;
"draft plan") cat "$FOLDER/plan.md" >"$artifact" && outcome ;;
"revise diff"*) echo Revised. >>1.txt && revision ;;
revise*) echo Revised. >>"$artifact" && revision ;;
review* | panel*) review ;;
consolidate) reply '{"type": "consolidation", "decisions": []}' ;;
rebut*) reply "{\"type\": \"finding.hold\", \"finding_index\": $index, \"counter\": \"It stands.\"}" ;;
task*) echo "task $task" >>"$task.txt" && outcome ;;
context*) outcome "done" "The answer is 42." ;;
esac
