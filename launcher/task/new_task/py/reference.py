import random


def generate_input(rows: int, cols: int, seed: int) -> list[list[float]]:
    generator = random.Random(seed)
    return [[generator.uniform(-1, 1) for _ in range(cols)] for _ in range(rows)]


def ref_kernel(matrix: list[list[float]]) -> list[list[float]]:
    return [[row[col] for row in matrix] for col in range(len(matrix[0]))]
