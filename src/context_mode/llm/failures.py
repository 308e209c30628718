"""Why a call to a model failed, and what to do about it."""

import math
import re
import time
from collections.abc import Mapping
from datetime import MAXYEAR
from typing import Literal

from context_mode.errors import ContextModeError
from context_mode.formats.overflow import Overflow, overflow_of
from context_mode.formats.provider import field_at
from context_mode.formats.streams import as_text, parse_json
from context_mode.llm.endpoint import Endpoint
from context_mode.messages.values import well_formed

Kind = Literal[
    "unreachable",
    "proxy",
    "timeout",
    "key",
    "model",
    "route",
    "quota",
    "rate",
    "overflow",
    "refused",
    "server",
    "empty",
    "broken",
    "malformed",
]

_ADVICE: dict[Kind, str] = {
    "unreachable": (
        "Start the server, or correct the base URL (--base-url or OPENAI_BASE_URL)."
    ),
    "proxy": (
        "Set HTTPS_PROXY and ALL_PROXY to an http:// address; a socks5:// one needs "
        "the package socksio."
    ),
    "timeout": (
        "It may be busy or loading the model: try again, or allow a longer timeout."
    ),
    "key": "Check the API key (OPENAI_API_KEY), and that it belongs to this server.",
    "model": "Name a model that this server has; its /models route lists them.",
    "route": "Check the base URL: it usually ends in /v1.",
    "quota": (
        "The account is out of credit, so trying again won't help: check its plan "
        "and billing."
    ),
    "rate": "Wait, then try again.",
    "overflow": "Lower the budget, or give the window that the model really has.",
    "refused": "Correct what the server names, then try again.",
    "server": "Try again; if it goes on, look at the server's log.",
    "empty": (
        "Try again. If it repeats, the prompt may be over the loaded window, or "
        "max_tokens too low."
    ),
    "broken": "Try again.",
    "malformed": (
        "Check that the base URL is that of an OpenAI-compatible API: it usually "
        "ends in /v1."
    ),
}

_NO_QUOTA = re.compile(
    r"insufficient[_ ](?:quota|balance|credits)|credit balance|arrearage|余额不足",
    re.IGNORECASE,
)
_BAD_KEY = re.compile(
    r"api[_ ]key[_ ](?:not valid|invalid)|(?:invalid|incorrect)[_ ]api[_ ]key",
    re.IGNORECASE,
)
_NO_MODEL = re.compile(
    r"model.{0,120}?(?:not[_ ]found|not exist|not a valid)"
    r"|(?:invalid|unknown|no such|not a valid)[_ ]model",
    re.IGNORECASE,
)
_SPACES_AND_CONTROLS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")
_DURATION = re.compile(r"\d{1,9}(?:\.\d+)?")
_MESSAGE_PATHS = (("error", "message"), ("error",), ("message",), ("detail",))

# An error may echo the whole request, so only its start is searched or shown.
_SEARCHED_CHARACTERS = 8000
_QUOTED_CHARACTERS = 500


class ModelError(ContextModeError):
    """A call to a model server failed.

    `str()` gives the cause, the server's own words and the advice.
    """

    def __init__(
        self,
        kind: Kind,
        cause: str,
        *,
        status: int | None = None,
        server_message: str = "",
        retry_after: float | None = None,
        overflow: Overflow | None = None,
    ) -> None:
        super().__init__(kind, cause)
        self.kind = kind
        self.cause = cause
        self.status = status
        self.server_message = server_message
        self.retry_after = retry_after
        self.overflow = overflow
        self.advice = _ADVICE[kind]
        if retry_after and kind in ("rate", "server"):
            self.advice = f"Try again in {math.ceil(retry_after)} s."

    def __str__(self) -> str:
        if self.server_message:
            return f"{self.cause}: {self.server_message.rstrip('.')}. {self.advice}"
        return f"{self.cause}. {self.advice}"


def failure_of(
    status: int, body: object, headers: Mapping[str, str], endpoint: Endpoint
) -> ModelError:
    """Return the error for a failed response, or for an error event in a stream.

    The names of `headers` are in lower case. The endpoint's key is hidden.
    """
    overflow = overflow_of(status, body)
    kind: Kind = "overflow"
    if overflow is None:
        kind = _classify(status, as_text(body)[:_SEARCHED_CHARACTERS])

    if status == 200:
        cause = f"the model server at {endpoint} reported an error"
    else:
        cause = f"the model server at {endpoint} answered {status}"
    return ModelError(
        kind,
        cause,
        status=status,
        server_message=safe_to_quote(_server_message(body), endpoint),
        retry_after=_retry_after(headers),
        overflow=overflow,
    )


def timeout_error(endpoint: Endpoint, seconds: float) -> ModelError:
    cause = f"the model server at {endpoint} did not answer within {seconds:g} s"
    return ModelError("timeout", cause)


def safe_to_quote(text: str, endpoint: Endpoint) -> str:
    """Make another program's words one short line, with no key or terminal codes."""
    text = endpoint.redact(text)[:_SEARCHED_CHARACTERS]
    line = _SPACES_AND_CONTROLS.sub(" ", text).strip()
    return well_formed(line[:_QUOTED_CHARACTERS])


def _classify(status: int, text: str) -> Kind:
    if status == 402 or _NO_QUOTA.search(text):
        return "quota"
    if status == 429 or "rate_limit" in text:
        return "rate"
    if status in (401, 403) or _BAD_KEY.search(text):
        return "key"
    if _NO_MODEL.search(text):
        return "model"
    if status in (404, 405) or 300 <= status < 400:
        return "route"
    if 400 <= status < 500:
        return "refused"
    return "server"


def _server_message(body: object) -> str:
    content = parse_json(body)
    if isinstance(content, list) and content:
        # Gemini wraps its error in a list.
        content = content[0]
    for path in _MESSAGE_PATHS:
        message = field_at(content, *path)
        if isinstance(message, str):
            return message
    text = as_text(body)
    if text.lstrip().startswith("<"):
        # A web page says no more than its status does.
        return ""
    return text


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """Return the seconds that the server asks us to wait, if it does."""
    milliseconds = headers.get("retry-after-ms", "")
    if _DURATION.fullmatch(milliseconds):
        return float(milliseconds) / 1000
    seconds_or_date = headers.get("retry-after", "")
    if _DURATION.fullmatch(seconds_or_date):
        return float(seconds_or_date)

    from email.utils import mktime_tz, parsedate_tz  # slow to import

    date = parsedate_tz(seconds_or_date)
    if date is None or date[0] > MAXYEAR:
        return None
    return max(0.0, mktime_tz(date) - time.time())
