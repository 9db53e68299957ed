"""Starts to build an extension as most submissions do, so that the compiler's wrapper logs the flags."""

import contextlib
import os

import torch
from torch.utils.cpp_extension import load_inline

os.environ["KERNELPAD_LOG_ONLY"] = "1"
with contextlib.suppress(RuntimeError):
    load_inline("typical", "", extra_cflags=os.environ["FLAGS"].split(), with_cuda=torch.cuda.is_available())
