"""The soak: `python -m benchmarks.soak`, from the top of a clone. docs/evaluation.md describes it."""
