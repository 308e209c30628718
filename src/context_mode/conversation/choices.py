"""The settings of one `Conversation` object: those it was given, over the log's."""

from collections.abc import Callable
from datetime import datetime, tzinfo
from typing import Any

from context_mode.errors import SettingsError, StoreError
from context_mode.loading import counter_for
from context_mode.planning.settings import Settings

Values = dict[str, Any]

# A change of these by anyone holds for everyone who has the conversation open.
_FOLLOW_THE_LOG = ("mode", "profile", "format")


class Choices:
    """`stored` is what the log's decisions add up to. A change to None is a reset."""

    def __init__(self) -> None:
        self._own: Values = {}
        self._settings: Settings | None = None
        self._made_from: Values | None = None

    def settings(self, stored: Values) -> Settings:
        if self._settings is None or self._made_from is not stored:
            self._settings = _merged(stored, self._own)
            self._made_from = stored
        return self._settings

    def to_store(self, stored: Values, changes: Values) -> Values:
        """Check the changes, add what follows from them, and return the new ones."""
        if "model" in changes and changes["model"] != stored.get("model"):
            changes.setdefault("margin", None)  # it was learnt from the other model
        merged = _merged(stored, self._own | changes)
        if "tokenizer" in changes:
            counter_for(merged)  # refuse one that can't be loaded before it is stored
        new = {}
        for name, given in changes.items():
            value = None if given is None else getattr(merged, name)
            if isinstance(value, tzinfo):
                value = _zone_name(value)
            # Code can't be stored, so it holds only for the object that was given it.
            is_storable = isinstance(value, str | int | float | None)
            if is_storable and value != stored.get(name):
                new[name] = value
        return new

    def adopt(self, changes: Values) -> None:
        self._own = _without_none(self._own | changes)
        for name in _FOLLOW_THE_LOG:
            self._own.pop(name, None)
        self._settings = None

    def edit_system(self, edit: Callable[[str], str]) -> None:
        """Edit the system prompt that this object was given, if it has one."""
        if "system" in self._own:
            self.adopt({"system": edit(self._own["system"])})


def _merged(stored: Values, own: Values) -> Settings:
    """Return the settings, or an error that says whose values are at fault."""
    try:
        return Settings.of(_without_none(stored | own))
    except SettingsError:
        _check_stored(stored)
        raise


def _check_stored(stored: Values) -> None:
    try:
        Settings.of(stored)
    except SettingsError as error:
        raise StoreError(
            "the stored settings are damaged, or were written by a later release: "
            f"{error}"
        ) from error


def _without_none(values: Values) -> Values:
    return {name: value for name, value in values.items() if value is not None}


def _zone_name(zone: tzinfo) -> str:
    return getattr(zone, "key", None) or datetime.now(zone).strftime("%z")
