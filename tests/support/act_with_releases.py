"""act_with_releases.py FOLDER ACT_COMMAND...: gives act a place to publish and fetch releases, in its own network."""

import subprocess
import sys
from pathlib import Path

from act import TOKEN
from standin.releases import Releases

if __name__ == "__main__":
    with Releases(Path(sys.argv[1]), TOKEN) as releases:
        status = subprocess.call([*sys.argv[2:], *(f"--env={name}={value}" for name, value in releases.env.items())])
    sys.exit(status)
