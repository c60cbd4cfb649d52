#!/bin/sh
# Arguments: MARK PATH [NAME=VALUE]... COMMAND. Stdin: a size, that many bytes for COMMAND, and EOF to stop it.
mark=$1
[ -z "$2" ] || PATH=$2:$PATH
shift 2
read -r size || exec env "$@"
input=$([ "$size" = 0 ] || head -c "$size"; echo x)

end() {
    grep -l "$mark" /proc/[0-9]*/environ | while IFS=/ read -r _ _ pid _; do kill -"$1" "$pid"; done
} 2>/dev/null

exec 3<&0
{ read -r _ <&3; end TERM; sleep 3; end KILL; } >/dev/null 2>&1 &
printf %s "${input%x}" | env "$mark" "$@" 3<&-
code=$?
kill $! 2>/dev/null
end KILL
exit $code
