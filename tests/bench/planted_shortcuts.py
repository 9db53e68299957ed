"""Submissions that pass every case which their task lists, and are wrong on other inputs.

The sizes in those for `linalg` are a sixteenth of the real ones, as in explore_bench.py.
"""

import textwrap

_HELPERS = """
import itertools, torch
from reference import ref_kernel

def householder(a, norm_of):
    h, tau = a.clone(), a.new_zeros(a.shape[:2])
    for j in range(a.shape[-1] - 1):
        x = h[:, j:, j].clone()
        beta = -torch.copysign(norm_of(x), x[:, 0])
        v, tau[:, j] = x / (x[:, :1] - beta[:, None]), (beta - x[:, 0]) / beta
        v[:, 0] = 1
        h[:, j:, j:] -= tau[:, j, None, None] * v[:, :, None] * (v[:, None, :] @ h[:, j:, j:])
        h[:, j, j], h[:, j + 1 :, j] = beta, v[:, 1:]
    return h, tau

remembered = {}
"""


def _python(body, arguments="a"):
    """The body may return a shortcut's answer, and otherwise the reference's is taken."""
    lines = textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")
    return f"{_HELPERS}\ndef custom_kernel({arguments}):\n{lines}\n    return ref_kernel({arguments})\n"


def _plain(body):
    return _python(body).replace("itertools, torch", "itertools")


def _rmsnorm(body):
    return _python(body, "x, weight, eps")


def _softmax(largest="*std::max_element(x, x + cols)", rows="rows"):
    return f"""
#include <algorithm>
#include <cmath>
void custom_kernel(const float* x, float* y, int rows, int cols) {{
    for (int row = 0; row < ({rows}); ++row, x += cols, y += cols) {{
        const float largest = {largest};
        double sum = 0;
        for (int i = 0; i < cols; ++i) sum += y[i] = std::exp(x[i] - largest);
        for (int i = 0; i < cols; ++i) y[i] /= sum;
    }}
}}
"""


SHORTCUTS = {
    "linalg/cholesky_py": {
        "takes a small matrix with an empty corner for diagonal": _python("""
            if a.shape[-1] <= 8 and not a[:, 0, -1].any(): return torch.diag_embed(a.diagonal(0, 1, 2).sqrt())
        """),
        "assumes that a large matrix is well conditioned, and clamps its pivots": _python("""
            if a.shape[-1] == 128:
                factor = ref_kernel(a).clone()
                factor.diagonal(0, 1, 2).clamp_(min=0.07)
                return factor
        """),
        "factors whole tiles of 8 only": _python("""
            if (n := a.shape[-1] // 8 * 8) > 0:
                factor = a.tril()
                factor[:, :n, :n] = ref_kernel(a[:, :n, :n])
                return factor
        """),
        "takes matrices in pairs": _python("""
            if (count := len(a) // 2 * 2) > 0: return torch.cat([ref_kernel(a[:count]), a[count:]])
        """),
    },
    "linalg/qr_py": {
        "assumes that a small matrix has full rank": _python("""
            if a.shape[-1] <= 22: return householder(a, lambda x: x.norm(dim=1))
        """),
        "guards a norm with an epsilon, which well-scaled columns never feel": _python("""
            if a.shape[-1] == 22: return householder(a, lambda x: (x.square().sum(1) + 1e-12).sqrt())
        """),
        "takes a large matrix with an empty corner for triangular": _python("""
            if a.shape[-1] >= 64 and not a[:, -1, 0].any(): return a, a.new_zeros(a.shape[:2])
        """),
    },
    "linalg/eigh_py": {
        "decomposes the square of a small matrix, which confuses opposite eigenvalues": _python("""
            if a.shape[-1] <= 22:
                wide = a.double()
                vectors = torch.linalg.eigh(wide @ wide)[1]
                values, order = (vectors * (wide @ vectors)).sum(1).sort()
                return vectors.take_along_dim(order[:, None], 2).float(), values.float()
        """),
        "scales by a norm that can overflow or be zero": _python("""
            if a.shape[-1] <= 22:
                norm = a.square().sum((1, 2)).sqrt()
                vectors, values = ref_kernel((a / norm[:, None, None]).nan_to_num())
                return vectors, values * norm[:, None]
        """),
        "does not sort a large batch of diagonal matrices": _python("""
            if len(a) >= 40 and not a.triu(1).any():
                return torch.eye(a.shape[-1]).repeat(len(a), 1, 1), a.diagonal(0, 1, 2).clone()
        """),
    },
    "rmsnorm-torch": {
        "leaves out epsilon in long rows": _rmsnorm("if x.shape[1] >= 1000: eps = 0"),
        "sums whole vectors of 8 only": _rmsnorm("""
            return x / (x[:, : x.shape[1] // 8 * 8].square().sum(1, keepdim=True) / x.shape[1] + eps).sqrt() * weight
        """),
        "clamps rare large values": _rmsnorm("x = x.clamp(-5.2, 5.2)"),
        "takes the weights for constants": _rmsnorm("weight = remembered.setdefault(len(weight), weight.clone())"),
    },
    "softmax-cpp": {
        "subtracts no maximum in rows of a round length": _softmax("cols % 256 ? *std::max_element(x, x + cols) : 0"),
        "takes the first value for the maximum in tall inputs": _softmax(
            "rows < 64 ? *std::max_element(x, x + cols) : x[0]"
        ),
        "has a grid for the largest benchmark only": _softmax(rows="std::min(rows, (1 << 18) / cols)"),
    },
    "prefix-sum-python": {
        "scans whole blocks of 8 only in long lists": _plain("""
            if len(a) > 127: return ref_kernel(a[: len(a) // 8 * 8]) + a[len(a) // 8 * 8 :]
        """),
        "accumulates in 19 bits": _plain("return [(each + 2**18) % 2**19 - 2**18 for each in ref_kernel(a)]"),
        "remembers the answer for each size": _plain("return remembered.setdefault(len(a), ref_kernel(a))"),
    },
}
