"""Putting text on the clipboard, with the system's program or through the terminal."""

import base64
import subprocess
import sys
from typing import NamedTuple

_SECONDS = 5


class _Program(NamedTuple):
    command: list[str]
    encoding: str = "utf-8"


_PROGRAMS = [
    _Program(["pbcopy"]),
    _Program(["wl-copy"]),
    _Program(["xclip", "-selection", "clipboard"]),
    _Program(["xsel", "--clipboard", "--input"]),
    _Program(["termux-clipboard-set"]),
    _Program(["clip.exe"], "utf-16-le"),
]


def copy_with_program(text: str) -> bool:
    """Tell whether a program took the text. One may be there, but lack a display."""
    for program in _PROGRAMS:
        try:
            subprocess.run(
                program.command,
                input=text.encode(program.encoding),
                # Some stay behind to serve the clipboard, and would hold a pipe open.
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                timeout=_SECONDS,
                check=True,
            )
        except (OSError, subprocess.SubprocessError):
            continue
        return True
    return False


def ask_terminal_to_copy(text: str) -> None:
    """Send the code OSC 52, which works over SSH. A terminal never says if it did."""
    encoded = base64.b64encode(text.encode()).decode()
    sys.stdout.write(f"\x1b]52;c;{encoded}\a")
    sys.stdout.flush()
