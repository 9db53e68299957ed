"""Wrong: it scans block by block and carries over only the total of the last block, not of all before it."""

from itertools import accumulate

BLOCK = 1024


def custom_kernel(values: list[int]) -> list[int]:
    sums: list[int] = []
    carry = 0
    for start in range(0, len(values), BLOCK):
        block = list(accumulate(values[start : start + BLOCK]))
        sums.extend(carry + value for value in block)
        carry = block[-1]
    return sums
