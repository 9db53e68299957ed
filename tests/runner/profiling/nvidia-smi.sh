#!/bin/sh
# Stands in for nvidia-smi on a machine with one GPU.
echo "${1#--query-gpu=}" | sed 's/^name,compute_cap,/NVIDIA RTX A4500,8.6,/; s/,[a-z][^,]*/,[N\/A]/g'
