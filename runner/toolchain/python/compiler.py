"""Wraps the C++ compiler in a sandbox, and adds precompiled PyTorch headers where they change nothing.

The runner trusts neither this program nor its log. torch_headers.hpp explains the design.
"""

from __future__ import annotations

import contextlib
import json
import os
import signal
import sys
from typing import Any

FIRST_LINE = b"#include <torch/extension.h>"
WITHOUT_EFFECT = ("-c", "-MD", "-MMD", "-fdiagnostics-color")


def flags_of_torch_source(arguments: list[str]) -> list[str] | None:
    """Returns the flags that affect the header, if the command compiles one source that begins by including it."""
    flags, sources = [], []
    words = iter(arguments)
    for word in words:
        if word in ("-o", "-MF"):
            next(words, "")
        elif word in ("-I", "-isystem", "-D"):
            flags.append(word + next(words, ""))
        elif not word.startswith("-"):
            sources.append(word)
        elif word not in WITHOUT_EFFECT:
            flags.append(word)
    if "-c" not in arguments or len(sources) != 1 or not sources[0].endswith((".cpp", ".cc", ".cxx")):
        return None
    with open(sources[0], "rb") as source:
        return flags if source.read(4096).lstrip().splitlines()[:1] == [FIRST_LINE] else None


def fits(made_with: list[str], flags: list[str]) -> bool:
    """Further macros are left to GCC, which reads the header's text instead if that mentions one of them."""
    return made_with == [flag for flag in flags if flag in made_with or not flag.startswith("-D")]


def added_flags(plan: dict[str, Any], arguments: list[str]) -> list[str]:
    flags = flags_of_torch_source(arguments)
    if flags is None or any(os.environ.get(name, "") != value for name, value in plan["variables"].items()):
        return []
    with open(plan["log"], "a", encoding="utf-8") as log:
        print(json.dumps({"flags": flags}), file=log)
    fitting = [header for header in plan["headers"] if fits(header["flags"], flags)]
    # GCC looks for the precompiled form beside the text.
    fitting = [header for header in fitting if os.path.exists(header["path"] + ".gch")]
    return ["-include", max(fitting, key=lambda header: len(header["flags"]))["path"]] if fitting else []


def main() -> None:
    folder = os.path.dirname(__file__)
    with open(os.path.join(folder, "plan.json"), encoding="utf-8") as file:
        plan = json.load(file)
    arguments = sys.argv[1:]
    with contextlib.suppress(OSError):
        arguments = added_flags(plan, arguments) + arguments
    if "KERNELPAD_LOG_ONLY" in os.environ and "-c" in arguments:
        sys.exit(1)

    # The compiler may be a wrapper too, and look on PATH for the next of its name.
    path = [entry for entry in os.get_exec_path() if entry != os.path.join(folder, "bin")]
    # Python ignores these, and the compiler would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execve(plan["compiler"], [plan["compiler"], *arguments], {**os.environ, "PATH": os.pathsep.join(path)})


main()
