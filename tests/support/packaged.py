"""What the tests of packages and releases share."""

import os
import platform
import re

import pytest
from support import BUILD, VERSION

TARBALL = f"kernelpad-{VERSION}-linux-{platform.machine()}.tar.gz"


def build_setting(name):
    return re.search(rf"^{name}:\w+=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)[1]


not_sanitized = pytest.mark.skipif(
    build_setting("KERNELPAD_SANITIZE") == "ON", reason="packages are not made from a build with sanitizers"
)
on_debian = pytest.mark.skipif(not os.path.exists("/etc/debian_version"), reason="packages are made on Debian")
