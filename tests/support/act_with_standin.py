"""act_with_standin.py FOLDER ACT_COMMAND...: gives act a GitHub to dispatch to, inside act's own network."""

import json
import subprocess
import sys
from pathlib import Path

from act import TOKEN
from standin import StandIn

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    with StandIn(folder) as github:
        github.tokens.add(TOKEN)
        status = subprocess.call([*sys.argv[2:], f"--env=GITHUB_API_URL={github.api_url}"])
        (folder / "runs.json").write_text(json.dumps([run.id for run in github.runs]))
    sys.exit(status)
