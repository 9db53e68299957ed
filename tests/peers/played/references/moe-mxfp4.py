"""Stands in for a reference that needs aiter: a mixture of experts.

As in aiter, an attribute of the weights says how they are laid out, so a copy without it gives another answer.
"""

import torch
from utils import make_match_reference


def generate_input(dhidden, nroutedexperts, nexpertspertoken, bs, seed, **_):
    random = {"device": "cuda", "generator": torch.Generator("cuda").manual_seed(seed)}
    experts = torch.randn(nroutedexperts, dhidden, dhidden, **random)
    experts.is_shuffled = True
    chosen = torch.randint(nroutedexperts, (bs, nexpertspertoken), **random)
    return torch.randn(bs, dhidden, **random), experts, chosen


def ref_kernel(data):
    tokens, experts, chosen = data
    in_order = experts.mT if getattr(experts, "is_shuffled", False) else experts
    return torch.einsum("ti,teio->to", tokens, in_order[chosen])


check_implementation = make_match_reference(ref_kernel, rtol=0.01, atol=0.01)
