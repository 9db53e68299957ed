"""Where the binaries and tools are, and how a test starts them."""

import base64
import json
import os
import shutil
import subprocess
import zlib
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("KERNELPAD_BUILD", ROOT / "build"))
KERNELPAD = BUILD / "bin" / "kernelpad"
RUNNER = BUILD / "bin" / "kernelpad-runner"
EXAMPLES = ROOT / "examples"
VERSION = (ROOT / "CMakeLists.txt").read_text().split("project(kernelpad VERSION ")[1].split()[0]
TOOLS = Path(
    os.environ.get("KERNELPAD_TOOLS")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kernelpad-tools"
)

# Nothing listens here, so a test that forgets its stand-in fails instead of calling GitHub.
NOWHERE = "http://127.0.0.1:9"


def clean_environment(home, **extra):
    """No token, proxy or setting of the developer's reaches the program under test."""
    kept = {name: os.environ[name] for name in ("PATH", "ASAN_OPTIONS", "UBSAN_OPTIONS") if name in os.environ}
    return {
        **kept,
        # A pyenv shim on PATH finds its interpreter through the home folder that the next line replaces.
        "PYENV_ROOT": os.environ.get("PYENV_ROOT", str(Path.home() / ".pyenv")),
        "HOME": str(home),
        "KERNELPAD_HOME": str(Path(home) / "kernelpad"),
        "GITHUB_API_URL": NOWHERE,
        "LANG": "C.UTF-8",
        **{name: str(value) for name, value in extra.items()},
    }


def run_program(argv, *, cwd, env, expect=None, timeout=300, text=True, **options):
    done = subprocess.run(
        [str(word) for word in argv], cwd=cwd, env=env, capture_output=True, text=text, timeout=timeout, **options
    )
    if expect is not None:
        assert done.returncode == expect, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def encode_payload(config):
    return base64.b64encode(zlib.compress(json.dumps(config).encode())).decode()


def decode_payload(payload):
    return json.loads(zlib.decompress(base64.b64decode(payload)))


def missing(reason):
    """Skips, except under `scripts/test --all`, which has installed everything."""
    if os.environ.get("KERNELPAD_TEST_ALL"):
        pytest.fail(reason)
    pytest.skip(f"{reason}; scripts/test --all installs it")


def need_program(name):
    return shutil.which(name) or missing(f"{name} is not on PATH")


def need_tool(path):
    """A path under the folder that scripts/install-tools fills."""
    return TOOLS / path if (TOOLS / path).exists() else missing(f"{path} is not in the tools folder")


def need_sample(path):
    """Real profiler output, which is kept outside the repository for its licences."""
    sample = ROOT.parent / "shared" / "samples" / path
    return sample if sample.exists() else pytest.skip(f"the sample {path} is not beside this checkout")
