import json
import signal

import pytest

pytest.register_assert_rewrite("audit_support", "pages", "serving", "support")

from serving import Service  # noqa: E402
from standin import StandIn, scripted  # noqa: E402
from support import KERNELPAD, clean_environment, run_program  # noqa: E402
from traces import Trace  # noqa: E402

# Under nohup or in the background these are ignored, and the programs under test would inherit that.
for number in (signal.SIGHUP, signal.SIGINT):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


@pytest.fixture
def kernelpad(tmp_path):
    """kernelpad("check", task, expect=0, env={...}) runs the real binary in the test's own folder."""

    def run(*arguments, env=None, cwd=tmp_path, **options):
        environment = clean_environment(tmp_path / "home", **(env or {}))
        return run_program([KERNELPAD, *arguments], cwd=cwd, env=environment, **options)

    return run


@pytest.fixture
def convert(kernelpad, tmp_path):
    """Writes the files, converts them, and gives the answer and the trace."""

    def run(files, *options):
        for name, content in files.items():
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        done = kernelpad("trace", *files, "-o", "out.json.gz", "--json", *options, expect=0)
        return json.loads(done.stdout), Trace((tmp_path / "out.json.gz").read_bytes())

    return run


@pytest.fixture
def github(tmp_path):
    """Its runs pass at once, unless the test sets another `runner`."""
    with StandIn(tmp_path, scripted()) as stand_in:
        yield stand_in


@pytest.fixture
def service(tmp_path, github):
    with Service(tmp_path, "--allow-local", env=github.env) as running:
        yield running
