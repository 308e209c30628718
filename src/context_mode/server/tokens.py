"""The token that the server makes for its owner when it is given none."""

import logging
import os
import re
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

import platformdirs

from context_mode.server.config import Config

logger = logging.getLogger("context_mode")

_RANDOM_BYTES = 32
_MADE_TOKEN = re.compile(r"[\w-]{32,}", re.ASCII)
_OTHERS_ACCESS = 0o077


def new_token() -> str:
    return secrets.token_urlsafe(_RANDOM_BYTES)


def token_path() -> Path:
    return platformdirs.user_data_path("context-mode", appauthor=False) / "token"


def token_of(config: Config) -> str:
    """Return the token that was given, or else the one in the file, made if need be."""
    if given := config.token or config.owner_token:
        return given
    path = token_path()
    try:
        return _read(path) or _create(path)
    except OSError as error:
        logger.warning(
            "the token can't be kept in %s (%s), so it lasts only for this run",
            path,
            error.strerror,
        )
        return new_token()


def dashboard_link(url: str, config: Config) -> str:
    """Return the dashboard's address, with the owner's token if that is in force.

    A browser sends a fragment to no server. A token that was given is never shown.
    """
    if config.token or not config.owner_token:
        return f"{url}/"
    return f"{url}/#token={config.owner_token}"


def _read(path: Path) -> str | None:
    """Return the file's token. A file that is damaged or not private is removed."""
    try:
        token = path.read_text(encoding="utf-8-sig", errors="replace").strip()
    except FileNotFoundError:
        return None
    is_exposed = os.name == "posix" and path.stat().st_mode & _OTHERS_ACCESS
    if _MADE_TOKEN.fullmatch(token) and not is_exposed:
        return token
    logger.warning("%s was damaged or not private, so there is a new token", path)
    path.unlink(missing_ok=True)
    return None


def _create(path: Path) -> str:
    """Write a new token. Of processes that start together, all get the first one's."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Only its owner can read a temporary file, and a link appears whole or not at all.
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
        print(new_token(), file=draft, flush=True)
        with suppress(FileExistsError):
            os.link(draft.name, path)
    return path.read_text().strip()
