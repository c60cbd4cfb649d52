#!/bin/sh
# A scripted `gh`, which keeps the branch of each pull request that it opens as a line of ~/pulls.
pull() {
    echo "{\"number\": 1, \"html_url\": \"url\", \"state\": \"open\", \"title\": \"\", \"head\": {\"ref\": \"$1\"},
        \"base\": {\"sha\": \"\", \"repo\": {\"default_branch\": \"main\", \"clone_url\": \"\"}}}"
}

case $* in
repo*) echo https://github.localhost/o/app ;;
*--help*) ;;
"api repos/o/app "*) echo '{"full_name": "o/app", "default_branch": "main"}' ;;
*GET*)
    echo "[$(pull none)"
    while read -r branch; do echo ",$(pull "$branch")"; done <"$HOME/pulls"
    echo "]"
    ;;
*POST*)
    # As GitHub does, it refuses the half of a request that a killed lead leaves.
    body=$(cat) && [ "${body%'"draft":true}'}" != "$body" ] || exit 1
    printf '%s\n' "$body" >>"$HOME/body"
    base=${body##*\"base\":\"}
    echo "${base%%\"*}" >>"$HOME/bases"
    body=${body##*\"head\":\"o:}
    echo "${body%%\"*}" >>"$HOME/pulls"
    # A lead may be killed here, with its pull request open and no word of that.
    sleep 0.05
    pull new
    ;;
*) pull old ;;
esac
