#!/bin/sh
# usage: ncu.sh NCU [OPTION...] -- COMMAND...
#
# Profiles a command and prints the report as CSV. The command can rewrite the report, so it is read
# here, inside the sandbox, and never by the runner.

ncu=$1
shift
report=$KERNELPAD_CAPTURE/profile.ncu-rep
log=$KERNELPAD_CAPTURE/ncu.log

"$ncu" --log-file "$log" --force-overwrite --export "$report" "$@"
status=$?

if [ -f "$report" ]; then
    # ncu shortens names in its own way. c++filt spells them as the timeline does, so that the two can be joined.
    if command -v c++filt >/dev/null; then
        "$ncu" --import "$report" --csv --print-units base --print-kernel-base mangled | c++filt
    else
        "$ncu" --import "$report" --csv --print-units base
    fi >"$KERNELPAD_CAPTURE/ncu.csv" 2>>"$log"
fi
exit "$status"
