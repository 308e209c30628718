"""What was typed in the chat, for the Up key.

Each conversation has its own private file, which is purged with it.
"""

import glob
import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from context_mode.conversation.redaction import Redactor
from context_mode.errors import StoreError

_MOST_FILES = 50  # the Up key reaches the lines of so many conversations


def record(user: str | None, id: str, text: str) -> None:
    folder = _folder(user)
    flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT
    with suppress(OSError):  # a chat works without its input history
        folder.mkdir(0o700, parents=True, exist_ok=True)
        descriptor = os.open(folder / _file_name(id), flags, 0o600)
        with open(descriptor, "w") as file:
            file.write(json.dumps(text) + "\n")


def exists(user: str | None, id: str) -> bool:
    return os.path.exists(_folder(user) / _file_name(id))


def lines(user: str | None) -> list[str]:
    """Return what a user typed, the oldest first."""
    found: list[str] = []
    with suppress(OSError):
        paths = sorted(_folder(user).iterdir(), key=os.path.getmtime)
        for path in paths[-_MOST_FILES:]:
            found += _read(path)
    return found


def redact(user: str | None, ids: Iterable[str] | None, text: str) -> None:
    """Erase a text from what was typed in these conversations, or with None in all."""
    folder = _folder(user)
    if ids is None:
        paths = [folder / name for name in glob.glob("*", root_dir=folder)]
    else:
        paths = [folder / _file_name(id) for id in ids]
    redactor = Redactor(text)
    for path in filter(os.path.exists, paths):
        with _erasing(path):
            typed = _read(path)
            redacted = list(map(redactor.text, typed))
            if redacted != typed:
                path.write_text("".join(json.dumps(line) + "\n" for line in redacted))


def purge(user: str | None, id: str) -> None:
    path = _folder(user) / _file_name(id)
    with _erasing(path):
        path.unlink()


def purge_user(user: str) -> None:
    folder = _folder(user)
    with _erasing(folder):
        shutil.rmtree(folder)


@contextmanager
def _erasing(path: Path) -> Iterator[None]:
    """Report a failure, unless there is nothing to erase, as with no home folder."""
    try:
        yield
    except OSError as error:
        if os.path.exists(path):
            raise StoreError(
                f"what was typed in the chat is still in {path} ({error.strerror}); "
                "delete that by hand, and try again"
            ) from None


def _read(path: Path) -> list[str]:
    typed = []
    for line in path.read_bytes().splitlines():
        with suppress(ValueError):  # a full disk cut it short
            typed.append(str(json.loads(line)))
    return typed


def _folder(user: str | None) -> Path:
    import platformdirs

    state = platformdirs.user_state_path("context-mode", appauthor=False)
    return state / "typed" / _file_name(user or "")


def _file_name(text: str) -> str:
    """Hash an id or a user, which may hold characters that a file's name may not."""
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:24]
