"""kernelbot's own score, on the Python that kernelbot needs.

Each line of stdin is a task's folder and the lines of its ranked run, as JSON. Each line of stdout is the score.
"""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

# Neither Debian nor conda-forge has this package.
sys.modules["better_profanity"] = SimpleNamespace(profanity=None)

from libkernelbot.submission import compute_score  # noqa: E402
from libkernelbot.task import make_task_definition  # noqa: E402

for request in sys.stdin:
    folder, lines = json.loads(request)
    result = SimpleNamespace(runs={"leaderboard": SimpleNamespace(run=SimpleNamespace(result=lines))})
    print(compute_score(result, make_task_definition(Path(folder)).task, 0), flush=True)
