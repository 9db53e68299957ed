#!/bin/sh
# Stands in for ncu's collection, with a report that the real one ships; reading reports is left to the real one.
[ "$1" = --import ] && exec "$STAND_IN_REAL_NCU" "$@"

options=$*
while [ "$1" != -- ]; do
    case $1 in
    --export) report=$2 ;;
    --log-file) log=$2 ;;
    esac
    shift
done
shift
case $options in
*"--clock-control none"*"--nvtx --nvtx-include custom_kernel/ -- "*) ;;
*) exit 1 ;;
esac
if [ -n "$STAND_IN_ERROR" ]; then
    echo "==ERROR== $STAND_IN_ERROR" >"$log"
    "$@"
    exit 1
fi
echo "ncu $options"
cp "$STAND_IN_REPORT" "$report"
exec "$@"
