"""How a command is pointed at the proxy, and where it would have gone without it."""

import json
import os
import re
import subprocess
from collections.abc import Collection, Sequence
from enum import Enum
from pathlib import Path
from typing import Any, ClassVar

from context_mode.errors import SettingsError
from context_mode.files import decoded

_QUESTION_SECONDS = 60


class API(Enum):
    """A provider's API, with the variable from which its SDK takes a base URL."""

    OPENAI = "OPENAI_BASE_URL"
    ANTHROPIC = "ANTHROPIC_BASE_URL"
    GEMINI = "GOOGLE_GEMINI_BASE_URL"

    def base_url(self, origin: str) -> str:
        """Return a server's base URL as the SDK takes it. Two add their own version."""
        if self is API.OPENAI:
            return f"{origin}/v1"
        return origin


class Client:
    """Any command that reads the usual variables. A subclass knows one coding agent.

    `chosen` are the APIs whose upstream was given as a flag, which outranks its own.
    """

    apis: ClassVar[tuple[API, ...]] = tuple(API)
    # Why no request may have come.
    advice: ClassVar[str] = (
        "The command must take its base URL from OPENAI_BASE_URL, ANTHROPIC_BASE_URL "
        "or GOOGLE_GEMINI_BASE_URL, and not from a setting of its own."
    )

    def __init__(
        self, program: str, arguments: Sequence[str], chosen: Collection[API]
    ) -> None:
        self.program = program
        self.arguments = arguments
        self.chosen = chosen
        self.warnings: list[str] = []
        # None stands for the provider itself. An API that is missing is not proxied.
        self.upstreams: dict[API, str | None] = {}
        # False where the upstream may refuse markers that its model's API takes.
        self.cache_marks: bool | None = None
        self.find_upstreams()

    def find_upstreams(self) -> None:
        """Note where the command sends each API's requests now."""
        for api in self.apis:
            own = os.environ.get(api.value) or None
            is_open = own is None and api not in self.chosen
            if is_open and (file := self._dotenv_with(api.value)):
                # Ours would outrank the file's, and send its key to the wrong server.
                self.warnings.append(
                    f"{file} sets {api.value}, so those requests are not proxied. "
                    "Export it, or give it as --upstream."
                )
            else:
                self.upstreams[api] = own

    def variables(self, origin: str) -> dict[str, str]:
        """Return the environment variables that point it at the proxy."""
        return {api.value: api.base_url(origin) for api in self.upstreams}

    def flags(self, origin: str) -> list[str]:
        """Return the flags that point it at the proxy, to go before the user's."""
        return []

    def dotenv_files(self) -> list[Path]:
        """Return the files from which it may load more variables."""
        return [folder / ".env" for folder in folders_upwards()]

    def ask(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        """Run one of the client's own commands that reports on its settings."""
        try:
            return subprocess.run(
                [self.program, *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=_QUESTION_SECONDS,
            )
        except subprocess.TimeoutExpired:
            asked = " ".join([self.program, *arguments])
            raise SettingsError(
                f"`{asked}` did not end in {_QUESTION_SECONDS} seconds"
            ) from None
        except OSError as error:
            message = f"{self.program!r} can't be run: {error.strerror}"
            raise SettingsError(message) from None

    def flag_values(self, short: str, long: str) -> list[str]:
        """Return the values that the user gave to one of the client's flags."""
        values = []
        previous = ""
        for argument in self.arguments:
            if argument == "--":
                break
            if previous in (short, long):
                values.append(argument)
            elif argument.startswith(f"{long}="):
                values.append(argument.removeprefix(f"{long}="))
            elif argument.startswith(short) and argument != short:
                values.append(argument.removeprefix(short).removeprefix("="))
            previous = argument
        return values

    def _dotenv_with(self, variable: str) -> Path | None:
        assignment = re.compile(rf"^\s*(export\s+)?{variable}\s*=", re.MULTILINE)
        for file in self.dotenv_files():
            if assignment.search(read_settings(file)):
                return file
        return None


def folders_upwards() -> list[Path]:
    """Return the current folder, and each one above it."""
    return [Path.cwd(), *Path.cwd().parents]


def read_settings(file: Path) -> str:
    """Return a file's text, or "" if there is none that the client could read."""
    try:
        return decoded(file.read_bytes())
    except (OSError, ValueError):
        return ""


def parse_object(text: str, source: object) -> dict[str, Any]:
    """Return the JSON object of a client's settings. `source` names it in an error."""
    try:
        settings = json.loads(text.strip() or "{}")
    except ValueError as error:
        raise SettingsError(f"{source} is not valid JSON: {error}") from None
    if not isinstance(settings, dict):
        raise SettingsError(f"{source} must hold a JSON object")
    return settings
