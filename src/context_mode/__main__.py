"""`python -m context_mode` is the `context-mode` command."""

from context_mode.cli import main

main(prog_name="context-mode")
