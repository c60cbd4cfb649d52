#!/bin/sh
# Waits until a service is ready. Argument: the command that says so, or nothing to wait for PORT.
exec 2>&1

is_listening() {
    if [ -r /proc/net/tcp ]; then
        grep -qs ":$(printf %04X "$PORT") 0*:0000 0A" /proc/net/tcp /proc/net/tcp6
    else
        nc -z localhost "$PORT"
    fi
}

until if [ -n "$1" ]; then sh -c "$1"; else is_listening; fi; do
    # No wait will bring a program that is missing.
    [ $? != 127 ] || exit 127
    sleep 0.1
done
