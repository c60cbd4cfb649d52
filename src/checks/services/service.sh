#!/bin/sh
# Runs one service until SIGTERM. Arguments: the commands that start it and, if there is one, stop it.
start=$1 stop=$2
exec 2>&1

finish() {
    trap '' TERM PIPE
    # The lead may be dead, and a write to its pipe would end the command.
    [ -z "$stop" ] || sh -c "$stop" >/dev/null 2>&1
    if kill "$service" 2>/dev/null; then
        { sleep 3 && kill -KILL "$service"; } >/dev/null 2>&1 &
        wait "$service"
        kill -KILL $! 2>/dev/null
    fi
    exit "$1"
}

trap 'finish 0' TERM
echo "+ $start"
sh -c "$start" </dev/null &
service=$!
wait "$service" || finish $?
# One that `stop` ends may have gone into the background.
while [ -n "$stop" ]; do
    sleep 3600 &
    service=$!
    wait "$service"
done
