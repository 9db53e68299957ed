"""Has PyTorch build an empty source with the given suffix. If that fails, no submission's would have built."""

import sys
from pathlib import Path

from torch.utils.cpp_extension import load

source = Path("empty" + sys.argv[1])
source.write_text("#include <vector>\n", encoding="utf-8")
load("empty", [str(source)], is_python_module=False)
