"""How a call ended, in a few words of its result."""

import re

from context_mode.memory.shrink.fitting import clip

_ENDS = 600  # characters read at either end of a result
_SHORT = 60
_ERROR_LENGTH = 110
_EXIT = re.compile(r"<?\b(?:exit(?:ed)?(?: with)?[ _]?(?:code|status)|return[ _]?code)\W{1,4}?(-?\d{1,3})\b", re.I)
_TAG = re.compile(r"</?[\w-]{1,30}>")
# Stricter than the search for errors in a log: a listing of code that raises one has not failed.
_FAILURE = re.compile(
    r"^(?:E +)?(?:[\w.]{0,80}(?:Error|Exception)(?::|$)|FAIL(?:ED)?\b|错误|失败).*"
    r"|^(?i:error|fatal|panic)(?::|\[| [A-Z\d]).*"
    r"|^.{0,80}(?:: command not found|: No such file or directory|: Permission denied|\b[1-9]\d* failed\b).*"
    r'|(?<=")(?:error|error_?[mM]essage)": ?(?:"[^"]|\{).*',
    re.MULTILINE,
)
_VERDICT = re.compile(r"\b\d+ passed\b.*|^OK\b.*|^PASS\b.*", re.MULTILINE)


def outcome(result: str) -> str:
    """The exit code and the error or verdict, if there are any; all of a short result; or else nothing."""
    ends = result if len(result) <= 2 * _ENDS else f"{result[:_ENDS]}\n…{result[-_ENDS:]}"
    code = _EXIT.search(ends, 0, 200) or _EXIT.search(ends, max(len(ends) - 100, 0))
    body = _TAG.sub("", ends.replace(code[0], "", 1) if code else ends)
    words = " ".join(body.split())
    if len(words) > _SHORT:
        found = _FAILURE.findall(body) or _VERDICT.findall(body)
        words = clip(" ".join(found[-1].replace('"', "").strip("=} ").split()), _ERROR_LENGTH) if found else ""
    return ": ".join(filter(None, [f"exit {code[1]}" if code else "", words]))
