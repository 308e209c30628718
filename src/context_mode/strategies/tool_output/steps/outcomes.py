"""Says how a call ended, in a few words of its result."""

import re
from typing import Any

from context_mode.strategies.tool_output.shrink import patterns
from context_mode.strategies.tool_output.shrink.fitting import clip, mark
from context_mode.strategies.tool_output.shrink.json_text import compact, decoded

# All lengths are in characters.

# A result this short is quoted whole, and a longer one's first line is clipped to it.
# More says more of each step, and lists fewer steps.
_SHORT_RESULT = 60
# An error, a verdict or a status is clipped to this, with the same trade.
_LONGEST_OUTCOME = 110
# Read at each end of a result. More finds errors further in, which are more often
# quoted than the call's own.
_END_LENGTH = 600
# An exit code is this near the start or the end, with the same trade.
_EXIT_CODE_HEAD = 200
_EXIT_CODE_TAIL = 100
# Parsed as JSON, or searched for a logged error. More misses less, and is slower.
_LONGEST_READ = 200_000
# A result of more lines is a listing, of which only the length is told. More quotes
# first lines that say nothing.
_LONGEST_MESSAGE_LINES = 30

_EXIT_CODE = re.compile(
    r"<?\b" + patterns.source("exit_label") + r"\W{1,4}?(?P<code>-?\d{1,3})\b",
    re.IGNORECASE,
)
_STATUS_KEY = patterns.compiled("status_key", re.IGNORECASE)
_FAILURE = patterns.compiled("failure", re.MULTILINE)
_REFUSAL = patterns.compiled("refusal", re.IGNORECASE)
_SUCCESS = patterns.compiled("success", re.MULTILINE)
_LOGGED_ERROR = patterns.compiled("logged_error")
_TAG = re.compile(r"</?[\w-]{1,30}>")


def outcome(result: str) -> str:
    """Say how the call with this result ended.

    That is all of a short result. Of a longer one, it is the exit code, error, verdict
    or status, or else the gist.
    """
    if _SHORT_RESULT < len(result) <= _LONGEST_READ:
        printed = printed_output(result)
        if printed is not None:
            return _text_outcome(printed)
        status = _json_outcome(result)
        if status is not None:
            return clip(status, _LONGEST_OUTCOME)
    return _text_outcome(result)


def has_failed(result: str) -> bool:
    """Tell whether a result opens with an error, or with an exit code other than 0."""
    opening = result[:_EXIT_CODE_HEAD].lstrip()
    if exit_code := _EXIT_CODE.match(opening):
        return int(exit_code["code"]) != 0
    return bool(_REFUSAL.match(opening) or _FAILURE.match(opening))


def printed_output(result: str) -> str | None:
    """Return what a command printed, if the last line is Codex's JSON around it."""
    _, _, last_line = result.rpartition("\n")
    if len(last_line) > _LONGEST_READ or '"exit_code"' not in last_line:
        return None
    value = decoded(last_line)
    if not (isinstance(value, dict) and isinstance(value.get("output"), str)):
        return None
    printed: str = value["output"]
    if "exit_code" not in value:
        return None
    if str(value["exit_code"]) == "0":
        return printed
    return f"Exit code: {value['exit_code']}\n{printed}"


def _json_outcome(result: str) -> str | None:
    """Return an array's length or an object's status, or None for any other result."""
    value = decoded(result)
    if isinstance(value, list):
        return mark(f"×{len(value)}")
    if isinstance(value, dict):
        return _status_fields(value)
    return None


def _status_fields(value: dict[str, Any]) -> str:
    """List an object's own status fields.

    Further in, a status is not the call's, but that of something which it found.
    """
    fields = []
    for key, item in value.items():
        if _STATUS_KEY.fullmatch(key) and item not in (None, "", []):
            written = compact(item, _LONGEST_READ) or "…"
            fields.append(f"{key}: {written}")
    return ", ".join(fields).replace('"', "")


def _text_outcome(result: str) -> str:
    ends = _ends(result)
    exit_code = _find_exit_code(ends)
    if exit_code is not None:
        ends = ends.replace(exit_code[0], "", 1)
    body = _TAG.sub("", ends)
    words = _whole_or_verdict(body)

    if exit_code is None:
        if words is None:
            return _gist(result, body)
        return words
    if words:
        return f"exit {exit_code['code']}: {words}"
    return f"exit {exit_code['code']}"


def _ends(result: str) -> str:
    if len(result) <= 2 * _END_LENGTH:
        return result
    return f"{result[:_END_LENGTH]}\n…{result[-_END_LENGTH:]}"


def _find_exit_code(text: str) -> re.Match[str] | None:
    in_head = _EXIT_CODE.search(text, 0, _EXIT_CODE_HEAD)
    if in_head is not None:
        return in_head
    tail_start = max(len(text) - _EXIT_CODE_TAIL, 0)
    return _EXIT_CODE.search(text, tail_start)


def _whole_or_verdict(body: str) -> str | None:
    """Return all of a short text, or a longer one's last failure or success, if any."""
    whole = _on_one_line(body)
    if len(whole) <= _SHORT_RESULT:
        return whole
    verdicts = _FAILURE.findall(body) or _SUCCESS.findall(body)
    if not verdicts:
        return None
    verdict = verdicts[-1].strip("= ")  # pytest draws a rule around its own
    return clip(_on_one_line(verdict), _LONGEST_OUTCOME)


def _gist(result: str, body: str) -> str:
    """Sum up a result whose ends don't say how it went.

    A message leads with its point, and a long listing has none.
    """
    logged_error = _LOGGED_ERROR.search(result, 0, _LONGEST_READ)
    if logged_error is not None:
        return clip(_on_one_line(logged_error[0]), _LONGEST_OUTCOME)
    line_count = result.count("\n") + 1
    if line_count > _LONGEST_MESSAGE_LINES:
        return mark(f"{line_count} lines")
    first_line, _, _ = body.strip().partition("\n")
    return clip(_on_one_line(first_line), _SHORT_RESULT)


def _on_one_line(text: str) -> str:
    return " ".join(text.split())
