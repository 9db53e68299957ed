"""What a release stored opens, whole, in every later one."""

import gzip
import json
from pathlib import Path

import pytest

pytestmark = pytest.mark.parametrize(
    "stored", sorted((Path(__file__).parent / "released").iterdir()), ids=lambda path: path.name
)


def holds(whole, part):
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def test_a_result_keeps_every_value(kernelpad, stored):
    printed = json.loads(kernelpad("report", stored / "result.json", "--json", expect=0).stdout)

    assert holds(printed, json.loads((stored / "result.json").read_text()))


def test_records_give_the_times_of_their_result(kernelpad, stored):
    done = kernelpad("compare", stored / "records.json", stored / "result.json", "--json", expect=0)

    assert [case["change_percent"] for case in json.loads(done.stdout)["cases"]] == pytest.approx([0, 0], abs=1e-9)


def test_a_trace_keeps_every_slice(kernelpad, stored, tmp_path):
    def slices(text):
        return sorted((event["name"], event["dur"]) for event in json.loads(text)["traceEvents"] if event["ph"] == "X")

    kernelpad("trace", stored / "trace.json.gz", "-o", "again.json", expect=0)

    assert slices((tmp_path / "again.json").read_text()) == slices(
        gzip.decompress((stored / "trace.json.gz").read_bytes())
    )
