from itertools import accumulate


def custom_kernel(values: list[int]) -> list[int]:
    return list(accumulate(values))
