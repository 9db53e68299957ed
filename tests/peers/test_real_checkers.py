"""`check --run` on every single-GPU task of reference-kernels, on the played device and at small sizes.

`pytest -rP` shows what it found of each.
"""

import json

import pytest
from real_tasks import put_on_played_device, right_submission, single_gpu_tasks

# The wrong outputs that these checkers accept at those sizes. All the others refuse each.
BLIND = {task: {"input"} for task in ("amd/identity", "pmpp/sort_py", "pmpp_v2/sort_py")}
BLIND["linalg/qr_py"] = {"last_row"}
UNTRIED = {"princeton/cross_entropy_py"}


@pytest.mark.parametrize("task", single_gpu_tasks())
def test_no_real_task_is_broken_and_the_blind_ones_are_found(kernelpad, problems, played_device, tmp_path, task):
    folder = put_on_played_device(problems, task, tmp_path / "task")
    (folder / "submission.py").write_text(right_submission(task))
    done = kernelpad("check", "--run", folder, "--local", "--json", env=played_device, timeout=900)

    found = json.loads(done.stdout)["tasks"][0]["task_check"]
    outcomes = {trial["name"]: bool(trial["accepted"]) for trial in found["trials"] if trial["tried"]}
    accepted = [name for name, is_accepted in outcomes.items() if is_accepted]
    print(f"{task}: {found['status']}; accepts {accepted} of {list(outcomes)}", *found["problems"], *found["notes"])
    assert found["status"] == ("blind" if task in BLIND else "untried" if task in UNTRIED else "sound")
    assert {trial["name"] for trial in found["trials"] if trial["fault"]} == BLIND.get(task, set())
    assert done.returncode == (task in BLIND)
