"""Whose conversations a command works on."""

import getpass

from context_mode.cli.config import Config
from context_mode.errors import SettingsError


def chosen_user(flag: str | None, config: Config) -> str:
    """Return the user of the flag, else of the config file, else the login name."""
    try:
        return flag or config.user or getpass.getuser()
    except (OSError, KeyError):  # as in a container with a bare user id
        raise SettingsError(
            "this account has no login name; give one with --user"
        ) from None
