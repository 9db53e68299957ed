"""Keeps the result pipe to itself: the submission is imported only by a spawned worker."""

import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor

from protocol import Case, Lines, main


def evaluate_in_worker(mode: str, case: Case) -> Lines:
    import worker

    return worker.evaluate(mode, case)


if __name__ == "__main__":
    with ProcessPoolExecutor(max_workers=1, mp_context=multiprocessing.get_context("spawn")) as pool:
        sys.exit(main(lambda mode, case: pool.submit(evaluate_in_worker, mode, case).result()))
