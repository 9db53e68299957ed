"""Stands in for what NVIDIA's tasks need beyond PyTorch for the CPU: two errors of cutlass, and an NVFP4 product."""

import sys
import types

import torch

_E2M1 = torch.tensor([sign * value for sign in (1, -1) for value in (0, 0.5, 1, 1.5, 2, 3, 4, 6)])


def _decode(packed, scales):
    """A byte holds two values, and 16 values share a scale. The scales come in tiles of 128 rows by 4 columns."""
    codes = packed.view(torch.uint8).int()
    values = _E2M1[torch.stack([codes & 15, codes >> 4], dim=-1)].view(len(codes), -1, 16)
    tiles = scales.float().view(-(-len(codes) // 128), -1, 32, 4, 4)
    by_row = tiles.permute(0, 3, 2, 1, 4).flatten(3).flatten(0, 2)
    return (values * by_row[: len(codes), : values.shape[1], None]).flatten(1)


def scaled_mm(a, b, scale_a, scale_b, *, bias=None, out_dtype):
    # This makes the whole product one kernel of the played device.
    if torch.overrides.has_torch_function((a, b)):
        return torch.overrides.handle_torch_function(scaled_mm, (a, b), a, b, scale_a, scale_b, out_dtype=out_dtype)
    return (_decode(a, scale_a) @ _decode(b.T, scale_b).T).to(out_dtype)


torch._scaled_mm = scaled_mm
for module, error in (("cutlass.cute.nvgpu.common", "OpError"), ("cutlass._mlir.ir", "MLIRError")):
    sys.modules[module] = types.ModuleType(module)
    setattr(sys.modules[module], error, type(error, (Exception,), {}))
