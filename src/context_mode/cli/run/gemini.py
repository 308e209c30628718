"""Gemini CLI, which takes GOOGLE_GEMINI_BASE_URL when it signs in with an API key."""

import os
from pathlib import Path

from context_mode.cli.run.client import API, Client, folders_upwards


class GeminiCLI(Client):
    apis = (API.GEMINI,)
    advice = (
        "Gemini CLI uses the proxy only with a Gemini API key, not with a Google login "
        'or Vertex. If it said "Invalid auth method", it needs that choice in writing: '
        "run `gemini` once and pick the API key, or put "
        '{"security": {"auth": {"selectedType": "gemini-api-key"}}} in '
        "~/.gemini/settings.json."
    )

    def dotenv_files(self) -> list[Path]:
        home = Path(os.environ.get("GEMINI_CLI_HOME") or Path.home())
        files = []
        for folder in [*folders_upwards(), home]:
            files += [folder / ".gemini" / ".env", folder / ".env"]
        return files
