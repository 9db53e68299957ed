#!/bin/sh
# Stands in for rocprofv3: runs the command, and writes the files of two processes on rocprofv3's clock.
# It plays ROCm 7, or with ROCPROF_IS_OLD release 6.2.
options="--hip-trace --kernel-trace --memory-copy-trace --marker-trace --scratch-memory-trace --output-format"
format=csv
if [ -z "$ROCPROF_IS_OLD" ]; then
    options="$options --log-level --rccl-trace {csv,pftrace,rocpd} [{csv,pftrace,rocpd} ...]"
    format=rocpd
fi
[ "$1" = --help ] && exec echo "$options"
while [ "$1" != -- ]; do
    case "$1" in --*) case "$options " in *"$1 "*) ;; *) echo "unknown option $1" >&2 && exit 2 ;; esac ;; esac
    [ "$1" = --output-format ] && format=$2
    [ "$1" = -d ] && folder=$2
    shift
done
shift
[ "$format" = csv ] || exec "$@"
now=$(python3 -c 'import time; print(time.clock_gettime_ns(time.CLOCK_BOOTTIME))')
for pid in 11 12; do
    cat >"$folder/${pid}_kernel_trace.csv" <<EOF
"Kind","Agent_Id","Queue_Id","Kernel_Name","Correlation_Id","Start_Timestamp","End_Timestamp","LDS_Block_Size","VGPR_Count","Workgroup_Size_X","Grid_Size_X"
"KERNEL_DISPATCH","Agent $pid",1,"scale(float*)",1,$((now + 2000)),$((now + 5000)),0,8,64,1024
EOF
    cat >"$folder/${pid}_hip_api_trace.csv" <<EOF
"Domain","Function","Process_Id","Thread_Id","Correlation_Id","Start_Timestamp","End_Timestamp"
"HIP_RUNTIME_API","hipLaunchKernel",$pid,$pid,1,$now,$((now + 1000))
EOF
    printf '\n\002%s' "$pid" >"$folder/${pid}_results.pftrace"
done
[ "$GPU_DUMP_CODE_OBJECT" = 1 ] && printf '\177ELF' >_code_object0001.o
# The real one is Python too.
exec python3 -c 'import os, sys; os.execvp(sys.argv[1], sys.argv[1:])' "$@"
