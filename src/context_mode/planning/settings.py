"""Every setting, in one frozen object that is checked when it is made."""

import difflib
import os
import sys
from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass, field, fields
from datetime import datetime, tzinfo
from enum import StrEnum
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar
from zoneinfo import ZoneInfo

from context_mode.errors import SettingsError
from context_mode.formats import CODECS
from context_mode.messages.models import facts_of
from context_mode.planning.states import Mode, Profile
from context_mode.strategies.protocols import Retriever, RuleFinder

DEFAULT_BUDGET = 4000

Choice = TypeVar("Choice", bound=StrEnum)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The settings of a prompt, as docs/settings.md describes them.

    Durations are in seconds, and shares are between 0 and 1.
    """

    format: str | None = None
    system: str | None = None
    budget: int | None = None
    window: int | None = None
    model: str | None = None
    tokenizer: str | Callable[[str], Any] | None = None
    margin: float | None = None
    mode: Mode = Mode.AUTO
    profile: Profile | None = None
    max_turns: int | None = None
    find_rules: bool = True
    find_memories: bool = True
    recall_past: bool = True
    cache_marks: bool | None = None
    rule_finder: RuleFinder | None = None
    rules_in: str = "user"
    tz: str | tzinfo | None = None
    embedder: str | Callable[[list[str]], Any] | None = None
    retriever: Retriever | None = None
    shrinkers: Mapping[str, Callable[[str, int], str]] = field(default_factory=dict)
    keep_tools: Collection[str] = ()

    window_share: float = 0.7
    compact_at: float = 0.8
    compact_to: float = 0.5
    rules_share: float = 0.25
    documents_share: float = 0.3
    shift_share: float = 0.7
    recall_tokens: int = 1800
    memory_tokens: int = 300
    summary_tokens: int = 300
    summary_turns: int = 5
    freeze_tokens: int = 2000
    stable_budget: int = 8000
    idle_after: float = 30 * 60
    freeze_after: float = 24 * 60 * 60
    cooldown: float = 5 * 60
    summary_timeout: float = 120

    def __post_init__(self) -> None:
        self._normalise()
        for check in _CHECKS:
            for name in check.names.split():
                value = getattr(self, name)
                is_unset = value is None and name in _OPTIONAL
                if not (is_unset or check.is_valid(value)):
                    raise SettingsError(
                        f"{name} must be {check.wanted}, not {value!r:.80}"
                    )
        if self.compact_to >= self.compact_at:
            raise SettingsError(
                f"compact_to ({self.compact_to}) must be below "
                f"compact_at ({self.compact_at})"
            )
        if self.budget and self.window and self.budget > self.window:
            raise SettingsError(
                f"budget ({self.budget}) is larger than window ({self.window}); "
                "lower the budget"
            )
        if self.embedder is not None and self.retriever is not None:
            raise SettingsError(
                "embedder= feeds the ranker that retriever= replaces; give only one"
            )
        # Each of these raises if it can't be worked out.
        self.budget_for()
        _ = self.zone

    def __hash__(self) -> int:
        """Hash only the fields that most often differ, since every prompt does this."""
        return hash((self.budget, self.window, self.model, self.system))

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> "Settings":
        """Return `Settings(**values)`, with a helpful error for a misspelt name."""
        for name in values:
            if name in _NAMES:
                continue
            problem = f"there is no setting {name!r}"
            if close := difflib.get_close_matches(name, _NAMES, 1):
                problem += f"; did you mean {close[0]}?"
            raise SettingsError(problem)
        return cls(**values)

    def chosen(self) -> dict[str, Any]:
        """Return the fields that differ from their defaults."""
        defaults = Settings()
        return {
            name: getattr(self, name)
            for name in _NAMES
            if getattr(self, name) != getattr(defaults, name)
        }

    def budget_for(self, max_tokens: int | None = None) -> int:
        """Return the most that a prompt may take, if the reply may take so many."""
        if max_tokens is not None and not _is_count(max_tokens):
            raise SettingsError(
                f"max_tokens must be a whole number above 0, not {max_tokens!r:.80}"
            )
        facts = facts_of(self.model)
        window = self.window or facts.window
        if window and max_tokens and max_tokens >= window:
            raise SettingsError(
                f"max_tokens ({max_tokens}) leaves no room for a prompt in a window "
                f"of {window}; ask for less output"
            )
        if self.budget:
            return self.budget
        if window:
            share = int(window * self.window_share)
            beside_reply = window - (max_tokens or 0)
            return max(1, min(share, facts.input_limit or window, beside_reply))
        if self.model is None:
            return DEFAULT_BUDGET
        raise SettingsError(
            f"the window of the model {self.model!r} is unknown. "
            "Pass budget= or window= (on the command line, --budget or --window)."
        )

    @property
    def safety(self) -> float:
        """What our counts are multiplied by, in case the model's tokenizer differs."""
        if self.margin:
            return self.margin
        facts = facts_of(self.model)
        if self.tokenizer or facts.encoding:
            return 1.0
        return facts.margin

    @cached_property
    def zone(self) -> tzinfo | None:
        if not isinstance(self.tz, str):
            return self.tz
        try:
            if self.tz.startswith(("+", "-")):
                return datetime.strptime(self.tz, "%z").tzinfo
            return ZoneInfo(self.tz)
        except (KeyError, ValueError, OSError):
            raise SettingsError(
                "tz must be a zone such as 'Asia/Shanghai' or '+08:00', "
                f"not {self.tz!r}"
            ) from None

    def _normalise(self) -> None:
        assign = partial(object.__setattr__, self)  # the class is frozen
        assign("mode", _choice(Mode, "mode", self.mode))
        if self.profile is not None:
            assign("profile", _choice(Profile, "profile", self.profile))
        if isinstance(self.tokenizer, os.PathLike):
            assign("tokenizer", os.fspath(self.tokenizer))
        if _is_names(self.keep_tools):
            assign("keep_tools", tuple(sorted(set(self.keep_tools))))
        for name in ("tokenizer", "embedder"):  # these are keys of caches
            given = getattr(self, name)
            if callable(given) and not isinstance(given, Hashable):
                assign(name, partial(given))


def passed(settings: Settings | None, named: Mapping[str, Any]) -> dict[str, Any]:
    """Return what a caller chose. A name wins, and None means that it was not given."""
    chosen = settings.chosen() if settings else {}
    return chosen | {name: value for name, value in named.items() if value is not None}


def settings_from(settings: Settings | None, named: Mapping[str, Any]) -> Settings:
    """Return the settings that a caller chose, as `settings=` or by name."""
    if settings and all(value is None for value in named.values()):
        return settings
    return Settings.of(passed(settings, named))


def _choice(kind: type[Choice], name: str, value: str) -> Choice:
    try:
        return kind(value)
    except ValueError:
        names = ", ".join(kind)
        raise SettingsError(
            f"{name} must be one of {names}, not {value!r:.80}"
        ) from None


def _is_number(value: Any) -> bool:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return False
    return 0 <= value <= sys.maxsize  # a larger one overflows when multiplied


def _is_whole(value: Any) -> bool:
    return _is_number(value) and isinstance(value, int)


def _is_count(value: Any) -> bool:
    return _is_whole(value) and value > 0


def _is_names(value: Any) -> bool:
    if isinstance(value, str) or not isinstance(value, Collection):
        return False
    return all(isinstance(name, str) for name in value)


def _has_method(value: Any, name: str) -> bool:
    """A string has `find` too, and a class is a likely slip for its instance."""
    return not isinstance(value, str | type) and callable(getattr(value, name, None))


class _Check(NamedTuple):
    names: str
    is_valid: Callable[[Any], bool]
    wanted: str


_NAMES = [item.name for item in fields(Settings)]
_OPTIONAL = {item.name for item in fields(Settings) if item.default is None}
_CHECKS = [
    _Check(
        "format", lambda value: value in list(CODECS), f"one of {', '.join(CODECS)}"
    ),
    _Check("system model", lambda value: isinstance(value, str), "a string"),
    _Check(
        "budget window max_turns summary_turns", _is_count, "a whole number above 0"
    ),
    _Check(
        "recall_tokens memory_tokens summary_tokens freeze_tokens stable_budget",
        _is_whole,
        "a whole number, 0 or more",
    ),
    _Check(
        "window_share compact_at compact_to rules_share documents_share shift_share",
        lambda value: _is_number(value) and 0 < value <= 1,
        "a share above 0 and at most 1",
    ),
    _Check(
        "idle_after freeze_after cooldown summary_timeout",
        _is_number,
        "a number of seconds",
    ),
    _Check(
        "margin",
        lambda value: _is_number(value) and value >= 1,
        "a factor of 1 or more",
    ),
    _Check(
        "find_rules find_memories recall_past cache_marks",
        lambda value: isinstance(value, bool),
        "True or False",
    ),
    _Check("rules_in", lambda value: value in ("user", "system"), "'user' or 'system'"),
    _Check(
        "tz",
        lambda value: isinstance(value, str | tzinfo),
        "a zone's name or a tzinfo",
    ),
    _Check(
        "tokenizer embedder",
        lambda value: isinstance(value, str) or callable(value),
        "a name or a callable",
    ),
    _Check(
        "rule_finder",
        lambda value: _has_method(value, "find"),
        "an object with a method find(text, rules)",
    ),
    _Check(
        "retriever",
        lambda value: _has_method(value, "search"),
        "an object with a method search(query, messages, limit)",
    ),
    _Check(
        "shrinkers",
        lambda value: isinstance(value, Mapping) and all(map(callable, value.values())),
        "a mapping from tool names to callables",
    ),
    _Check("keep_tools", _is_names, "a list of tool names"),
]
