"""The soak: `python -m benchmarks.soak`, from the top of a clone. docs/evaluation.md describes it."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2] / "tests"))  # for the tests' Redis and model servers
