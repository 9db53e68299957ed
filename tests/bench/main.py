"""Runs the benchmarks and prints what they measured. scripts/bench starts it, and describes its arguments."""

import argparse
import importlib
import inspect
import json
import math
import os
import platform
import re
import sys
import tempfile
import traceback
from pathlib import Path

from measuring import Bench, Unavailable

NAMES = sorted(path.stem.removesuffix("_bench") for path in Path(__file__).parent.glob("*_bench.py"))


def describe_machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    system = platform.freedesktop_os_release()["PRETTY_NAME"]
    cores = len(os.sched_getaffinity(0))
    return f"{cores} cores of {model[1] if model else platform.machine()}, {memory:.0f} GiB, {system}"


def row_record(row, quick):
    is_margin = row.target is not None and row.target.is_margin
    return {
        "work": row.work,
        "unit": row.unit,
        "figure": row.figure,
        "baseline": row.baseline,
        "ratio": row.baseline / row.figure if row.baseline and row.figure and not is_margin else None,
        "difference": row.figure - row.baseline if is_margin else None,
        "target": row.target and row.target.text,
        "held": row.target.holds(row.figure, row.baseline) if row.target and not quick else None,
        "samples": list(row.samples),
        "baseline_samples": list(row.baseline_samples),
    }


def run_benchmark(name, quick):
    """One that fails keeps the rows that it has yielded, and does not stop the others."""
    print(f"Measuring {name}", file=sys.stderr)
    module = importlib.import_module(f"{name}_bench")
    title, _, method = inspect.getdoc(module).partition("\n")
    table = {"name": name, "title": title.rstrip("."), "method": method.strip(), "rows": [], "error": None}
    try:
        with tempfile.TemporaryDirectory(prefix="kernelpad-bench-") as folder:
            for row in module.measure(Bench(Path(folder), quick)):
                table["rows"].append(row_record(row, quick))
                print(f"  {row.work}: {amount(row.figure, row.unit)}", file=sys.stderr)
    except Unavailable as reason:
        table["method"] += f"\n\n**Left out:** {reason}."
    except Exception as error:
        traceback.print_exc()
        table["error"] = traceback.format_exception_only(error)[0].splitlines()[0]
    return table


def amount(value, unit, sign=""):
    """With three significant digits, or all that come before the point."""
    if value is None:
        return ""
    decimals = 0 if value == round(value) else max(0, 2 - math.floor(math.log10(abs(value))))
    return f"{value:{sign},.{decimals}f} {unit}".strip()


def markdown(table):
    lines = [f"## {table['title']}", "", table["method"], ""]
    lines += ["| Work | kernelpad | Baseline | Ratio | Target | Held | Runs |", "|---|--:|--:|--:|---|---|--:|"]
    for row in table["rows"]:
        runs = dict.fromkeys(str(len(row[key])) for key in ("samples", "baseline_samples") if row[key])
        cells = [
            row["work"],
            amount(row["figure"], row["unit"]),
            amount(row["baseline"], row["unit"]),
            amount(row["ratio"], "") or amount(row["difference"], row["unit"], sign="+"),
            row["target"] or "",
            {True: "yes", False: "**no**", None: ""}[row["held"]],
            " and ".join(runs),
        ]
        lines.append(f"| {' | '.join(cells)} |")
    if table["error"]:
        lines += ["", f"**Failed:** {table['error']}"]
    return "\n".join(lines)


def main():
    parser = argparse.ArgumentParser(prog="scripts/bench")
    parser.add_argument("names", nargs="*")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--quick", action="store_true")
    arguments = parser.parse_intermixed_args()

    machine, tables = describe_machine(), []
    if not arguments.json:
        print(f"Measured on {machine}.", flush=True)
    for name in arguments.names or NAMES:
        tables.append(run_benchmark(name, arguments.quick))
        if not arguments.json:
            print(f"\n{markdown(tables[-1])}", flush=True)
    if arguments.json:
        print(json.dumps({"machine": machine, "benchmarks": tables}, indent=2))
    return int(any(table["error"] or any(row["held"] is False for row in table["rows"]) for table in tables))


if __name__ == "__main__":
    sys.exit(main())
