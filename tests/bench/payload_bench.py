"""The largest job.

`kernelpad run` with a submission of random text just under the limit of 32 MiB, which travels as a sealed git blob,
through the stand-in for GitHub over TLS on loopback, to the real runner and back.
"""

import base64
import random

from measuring import Row
from standin import StandIn
from support import EXAMPLES, KERNELPAD

TASK = EXAMPLES / "prefix-sum-python"


def measure(bench):
    noise = base64.b85encode(random.Random(1).randbytes(100_000 if bench.quick else 25 << 20)).decode()
    (bench.folder / "large.py").write_text(f"{(TASK / 'submission.py').read_text()}\n# {noise}\n")
    with StandIn(bench.folder, tls=True) as github:
        run = bench.run([KERNELPAD, "run", TASK, "large.py", "--gpu", "CPU"], env=github.env)
    yield Row("A submission of 31 MiB", "s", [run.seconds])
    yield Row("The launcher's peak memory", "MiB", [run.peak_mib])
