"""check_includes.py [ROOT]: prints each include that runs the wrong way, and fails if there is one."""

import graphlib
import itertools
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

# The other parts that each part may include.
PARTS: dict[str, set[str]] = {
    "common": set(),
    "github": {"common"},
    "launcher": {"common", "github"},
    "runner": {"common", "github"},
}

# The folders of the launcher that may know of GitHub or of a particular backend. The rest serves every backend alike.
KNOWS_BACKENDS = r"launcher/(backends|cli|setup|remote|service/(http|discord))/.*"

# Libraries that compile slowly or have a wrapper of ours, and the only files that may include them.
# A header among those files is as confined as its library.
CONFINED = {
    "boost/beast": r"common/http/((client|server)\.cpp|(server_session|paced_socket|request_parser|reply_sender)\..pp)",
    "CLI/": r"launcher/cli/flags\.cpp",
    "yaml-cpp/": r"launcher/settings/(yaml_load\.cpp|yaml_syntax\..pp)",
    "sqlite3": r"launcher/traces/sqlite\.cpp",
}

# Compiled with each task, far from this tree, so the files of each know only each other.
STANDALONE = (PurePosixPath("runner/harness/kernelpad"), PurePosixPath("launcher/task/new_task/native"))

INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)')


@dataclass(frozen=True)
class Include:
    file: PurePosixPath
    line: int
    header: PurePosixPath
    is_quoted: bool

    @property
    def is_ours(self) -> bool:
        return self.header.parts[0] in PARTS and ".." not in self.header.parts

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.header}"


def read_includes(root: Path) -> Iterator[Include]:
    for path in sorted(path for part in PARTS for path in (root / part).rglob("*.[ch]pp")):
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
            if found := INCLUDE.match(line):
                yield Include(PurePosixPath(path.relative_to(root)), number, PurePosixPath(found[2]), found[1] == '"')


def find_fault(include: Include) -> str | None:
    for library, files in CONFINED.items():
        brings_library = str(include.header).startswith(library) or re.fullmatch(files, str(include.header))
        if brings_library and not re.fullmatch(files, str(include.file)):
            return f"only {files} may include it"
    if include.file.parent in STANDALONE:
        is_outside = include.is_ours or (include.is_quoted and len(include.header.parts) > 1)
        return "the harness must stand alone" if is_outside else None
    if not include.is_ours:
        return "name the header from the repository's root" if include.is_quoted else None
    is_particular = include.header.parts[0] == "github" or include.header.parts[:2] == ("launcher", "backends")
    if is_particular and include.file.parts[0] == "launcher" and not re.fullmatch(KNOWS_BACKENDS, str(include.file)):
        return "this folder must serve every backend alike"
    part, other = include.file.parts[0], include.header.parts[0]
    return None if other == part or other in PARTS[part] else f"{part} may not include {other}"


def find_cycle(includes: list[Include]) -> list[Include]:
    """One include for each step of a cycle among the folders of a part."""
    steps = {
        (include.file.parent, include.header.parent): include
        for include in includes
        if include.file.parts[0] == include.header.parts[0] and include.file.parent != include.header.parent
    }
    folders: graphlib.TopologicalSorter[PurePosixPath] = graphlib.TopologicalSorter()
    for user, used in steps:
        folders.add(used, user)
    try:
        folders.prepare()
    except graphlib.CycleError as error:
        return [steps[step] for step in itertools.pairwise(error.args[1])]
    return []


def main(root: Path) -> int:
    includes = list(read_includes(root))
    if not includes:
        sys.exit(f"{root} holds no sources")
    faults = [f"{include}: {fault}" for include in includes if (fault := find_fault(include))]
    faults += [f"{include}: part of a cycle between folders" for include in find_cycle(includes)]
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1] if len(sys.argv) > 1 else ".")))
