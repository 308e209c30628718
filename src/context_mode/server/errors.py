"""Every failure as an HTTP status and a body that the caller's SDK can read."""

import logging
import math
from collections.abc import Mapping, Sequence
from typing import Any

from context_mode.errors import (
    BudgetError,
    ContextModeError,
    ConversationDeletedError,
    InputError,
    SettingsError,
    StoreError,
    StoreUnavailableError,
)
from context_mode.llm import ModelError
from context_mode.server.schemas import ErrorBody, ErrorDetails

logger = logging.getLogger("context_mode")

RETRY_SOON = {"retry-after": "1"}

# Any other kind of ModelError is a 502.
_UPSTREAM_STATUS = {"rate": 429, "quota": 429, "timeout": 504, "overflow": 400}
_MAX_PROBLEMS_SHOWN = 8
# What Anthropic and Google call each status. Those not listed go by 400 or 500.
_STATUS_NAMES = {
    400: ("invalid_request_error", "INVALID_ARGUMENT"),
    401: ("authentication_error", "UNAUTHENTICATED"),
    403: ("permission_error", "PERMISSION_DENIED"),
    404: ("not_found_error", "NOT_FOUND"),
    413: ("request_too_large", "INVALID_ARGUMENT"),
    429: ("rate_limit_error", "RESOURCE_EXHAUSTED"),
    500: ("api_error", "INTERNAL"),
    502: ("api_error", "UNAVAILABLE"),
    504: ("timeout_error", "DEADLINE_EXCEEDED"),
}


class APIError(ContextModeError):
    """A failure as the caller will see it. `param` names the field at fault."""

    def __init__(
        self,
        status: int,
        code: str,
        message: str,
        param: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.param = param
        self.headers = headers

    def body(self) -> ErrorBody:
        kind = "invalid_request_error" if self.status < 500 else "server_error"
        return ErrorBody(ErrorDetails(str(self), kind, self.code, self.param))

    def body_for(self, provider: str) -> object:
        """Return the body in the shape that this provider gives its own errors."""
        general = _STATUS_NAMES[400 if self.status < 500 else 500]
        anthropic_name, gemini_name = _STATUS_NAMES.get(self.status, general)
        if provider == "anthropic":
            details = {"type": anthropic_name, "message": str(self)}
            return {"type": "error", "error": details}
        if provider == "gemini":
            status = {"code": self.status, "message": str(self), "status": gemini_name}
            return {"error": status}
        return self.body()


def malformed(problem: str, field: str | None = None) -> APIError:
    if field is not None:
        problem = f'"{field}": {problem}'
    return APIError(400, "malformed", problem, field)


def not_found(what: str) -> APIError:
    return APIError(404, "not_found", f"there is no {what}")


def invalid_fields(problems: Sequence[Mapping[str, Any]]) -> APIError:
    """Return the error for what pydantic found, with each field's first problem."""
    by_field: dict[str, str] = {}
    for problem in problems[:_MAX_PROBLEMS_SHOWN]:
        # A location starts with "body", "query" or "path".
        path = problem["loc"][1:]
        field = str(path[0])[:80] if path else "the body"
        by_field.setdefault(field, problem["msg"].removeprefix("Value error, "))
    message = "; ".join(f'"{field}": {text}' for field, text in by_field.items())
    first_field, *_ = by_field
    return APIError(400, "malformed", message, first_field)


def to_api_error(error: Exception, option: str = "--upstream") -> APIError:
    """Return what the caller is told of an error, and log it if the fault is ours.

    `option` is the one that names the upstream which was called.
    """
    match error:
        case APIError():
            return error
        case ModelError():
            return _upstream_error(error, option)
        case BudgetError():
            # Clients know this wording, and shorten their own history when they see it.
            sizes = f"{error.needed} tokens > {error.budget} maximum"
            message = f"prompt is too long: {sizes}; {error}"
            return APIError(400, "context_length_exceeded", message)
        case InputError() | SettingsError():
            return malformed(str(error))
        case ConversationDeletedError():
            return APIError(404, "not_found", str(error))
        case StoreUnavailableError():
            return APIError(503, "store_unavailable", str(error), headers=RETRY_SOON)
        case StoreError():
            logger.error("%s", error)
            return APIError(500, "store_failed", str(error))
    logger.error("a request failed", exc_info=error)
    message = "context-mode failed on this request; its log has the cause"
    return APIError(500, "internal", message)


def _upstream_error(error: ModelError, option: str) -> APIError:
    message = str(error)
    if error.kind == "unreachable":
        # The usual advice names an option that the server doesn't have.
        message = f"{error.cause}. Start it, or correct {option}."
    headers = {}
    if error.retry_after is not None:
        headers["retry-after"] = str(math.ceil(error.retry_after))
    status = _UPSTREAM_STATUS.get(error.kind, 502)
    return APIError(status, f"upstream_{error.kind}", message, headers=headers)
