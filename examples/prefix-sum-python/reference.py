import itertools
import random


def generate_input(size: int, seed: int) -> list[int]:
    return random.Random(seed).choices(range(-1000, 1001), k=size)


def ref_kernel(values: list[int]) -> list[int]:
    return list(itertools.accumulate(values))
