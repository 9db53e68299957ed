import os

TILE = int(os.environ.get("TILE", "16"))


def custom_kernel(matrix: list[list[float]]) -> list[list[float]]:
    output: list[list[float]] = [[] for _ in matrix[0]]
    for top in range(0, len(matrix), TILE):
        for row, values in zip(output, zip(*matrix[top : top + TILE], strict=True), strict=True):
            row.extend(values)
    return output
