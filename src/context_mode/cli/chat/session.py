"""Which conversation the chat is in, and the model and window that it runs with."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from context_mode import InputError, Prompt, Settings, SettingsError, StoreError, Usage
from context_mode.cli.chat.attachments import Attachment
from context_mode.cli.chat.conversation import Chat
from context_mode.cli.chat.model_server import ModelServer
from context_mode.cli.chat.providers import (
    MODEL_SETTINGS,
    Providers,
    last_address,
    needs_other_model,
)
from context_mode.cli.config import Config, Provider
from context_mode.cli.options import setting_changes
from context_mode.cli.sampling import Options
from context_mode.cli.screen import Screen
from context_mode.cli.stores import open_existing
from context_mode.conversation.audience import Audience
from context_mode.conversation.conversation import new_id
from context_mode.llm.endpoint import SPOKEN_FORMATS
from context_mode.loading import counter_for
from context_mode.messages.models import facts_of
from context_mode.stores import Store


class Session:
    """The state of a chat. Its first conversation is stored only once it is used."""

    id: str
    user: str | None  # a conversation that an application made may have none

    def __init__(
        self,
        store: Store,
        screen: Screen,
        config: Config,
        providers: Providers,
        provider: Provider,
        user: str,
    ) -> None:
        self.store = store
        self.screen = screen
        self.providers = providers
        self.server = ModelServer(provider)
        self.model: str | None = None
        self.typed_options: Options = {}  # by a flag or by /set
        self.attachments: list[Attachment] = []  # for the next message
        self.last_prompt: Prompt | None = None  # the latest that went to the model
        self.last_usage: Usage | None = None  # what the server counted of it
        self.connected = False
        self.server_window: int | None = None  # as the server reports it
        self._config = config
        self._own_user = user
        self._chat: Chat | None = None
        self._created_here = False
        self._has_summarizer = True  # not between a switch and the next turn
        self._chosen: dict[str, Any] = {}  # the settings for a new conversation
        # The conversation and the server for which held-back memories were looked for.
        self._checked_held_back: tuple[str, str] | None = None
        # The settings before each switch, under the address that they were for.
        self._settings_at: dict[str | None, dict[str, Any]] = {}
        self._start(config.settings | providers.changes_for(provider, None))

    @property
    def chat(self) -> Chat:
        if self._chat is None:
            self._chat = self._open(user=self.user, **self._chosen)
            self._created_here = True
        return self._chat

    @property
    def audience(self) -> Audience:
        return Audience(str(self.server), hears_all=self._config.recall_all)

    @property
    def options(self) -> Options:
        """The sampling options that are sent."""
        configured = self._config.top.options | self.server.provider.options
        options = configured | self.typed_options
        return {name: value for name, value in options.items() if value is not None}

    @property
    def max_tokens(self) -> int | None:
        return self.options.get("max_tokens")

    @property
    def has_messages(self) -> bool:
        return self.begun and bool(self.chat.read(-1))

    @property
    def begun(self) -> bool:
        return self._chat is not None

    @property
    def settings(self) -> Settings:
        if self._chat:
            return self._chat.settings
        return Settings.of(self._chosen)

    @property
    def knows_budget(self) -> bool:
        """Whether the user, the server or the table of models has given a size."""
        settings = self.settings
        window = settings.window or facts_of(settings.model).window
        return bool(settings.budget or window)

    def configure(self, **changes: Any) -> None:
        """Change settings, of a conversation that need not exist yet."""
        model = changes.get("model", self.model)
        values = self.settings.chosen() | changes
        size = values.get("budget") or values.get("window") or facts_of(model).window
        # The library takes no model whose window is unknown, so it is only kept here.
        changes["model"] = model if size else None
        if self._chat:
            self._chat.configure(**changes)
            self._chosen = self._chat.settings.chosen()
        else:
            values |= changes
            chosen = {name: values[name] for name in values if values[name] is not None}
            counter_for(Settings.of(chosen))  # refuses a bad setting before any typing
            self._chosen = chosen
        if model != self.model:
            self.connected = False
        self.model = model

    def new(self) -> bool:
        """Start another with the same settings. Tell whether the last stays stored."""
        settings = self._chosen | {"model": self.model}
        is_kept = self.close()
        self._start(settings)
        return is_kept

    def switch(self, provider: Provider) -> None:
        """Go on with another provider, and with its model."""
        changes = self.providers.changes_for(provider, self.server.provider)
        self.server = ModelServer(provider)
        self.connected = False
        self.server_window = None
        self.last_prompt = None
        self._reopen(with_summarizer=False)
        if not self.has_messages:
            self.configure(format=provider.format)
        self._change_model(changes)

    def begin_turn(self) -> None:
        """Let the summariser read the history, now that the user sends it there."""
        if not self._has_summarizer:
            self._reopen(with_summarizer=True)

    def tell_of_held_back(self) -> None:
        """Say once what this server is not told, since an allergy may be among it."""
        checked = self.id, str(self.server)
        if checked == self._checked_held_back:
            return
        self._checked_held_back = checked
        if count := len(self.chat.held_back):
            self.screen.warn(
                f"{count:,} of your memories came from elsewhere, and this server is "
                "not told of them; /memories lists them, and --recall-all allows them"
            )

    def summarise_with(self, model: str) -> None:
        """Have the digest written by a model of the present provider."""
        self.server = ModelServer(replace(self.server.provider, summarizer=model))
        self._reopen(with_summarizer=True)

    def resume(
        self,
        id: str,
        flags: dict[str, Any],
        user: str | None = None,
        named: Provider | None = None,
    ) -> None:
        """Go on with a stored conversation, in its own settings but for the flags.

        It returns to its own provider, unless the user has `named` one. If it names no
        model, it takes over the present model, and its size.
        """
        stored = open_existing(self.store, id, user=user)
        require_spoken(stored.format, f"the format of the conversation {id!r:.80}")
        if id == self.id:
            return
        present = self.server.provider
        address = last_address(stored)
        last_used = self.providers.last_used(stored, address, present)
        provider = named or last_used or present
        moves_unasked = address and not (named or last_used)
        if moves_unasked and not self.server.is_local:
            raise InputError(
                f"that conversation was with {address}, so it is not sent to "
                f"{self.server} unasked. Resume it with -p or --base-url, to say which "
                "server may have it"
            )

        self.close()
        self._chat = None
        if provider != present:
            self.switch(provider)
        present_size = {name: self._chosen.get(name) for name in ("budget", "window")}
        self.id = id
        self.user = stored.user
        self.model = stored.settings.model or self.model
        self.last_prompt = None
        self.connected = False
        self._chat = self._open(create=False)
        self._created_here = False

        if needs_other_model(provider, last_used, address):
            self._change_model(self.providers.changes_for(provider, last_used))
        changes = setting_changes(flags, self.settings.model)
        if not self.knows_budget and changes.get("model", self.model) == self.model:
            changes = present_size | changes
        self.configure(**changes)
        self._chat.thaw()

    def connect(self) -> None:
        """Settle the model and its window.

        It is done again after a failure, since the server may have been restarted.
        """
        if self.connected:
            return
        self.server.require_usable()
        model = self.model or self.server.only_model()
        self.configure(model=model)
        self.server_window = self.server.window(model)
        if self.server_window:
            self.limit_to(self.server_window)
        self.connected = True

    def limit_to(self, window: int) -> None:
        """Let the server's window outrank a larger one, and a budget that fills it."""
        before = self.settings
        budget = before.budget
        if budget and budget >= window:
            budget = None
        self.configure(window=min(window, before.window or window), budget=budget)
        if budget != before.budget or window < (before.window or 0):
            self.screen.warn(
                f"the server's window is {window:,} tokens, "
                f"so the budget is now {self.settings.budget_for():,}"
            )

    def unknown_window_error(self) -> SettingsError:
        return SettingsError(
            f"the server does not tell the window of {self.model}, and nothing is "
            "left out on a guess. Give it with --window, or /window in the chat"
        )

    def close(self) -> bool:
        """Tell whether there is a conversation to come back to.

        One that was made here and is still empty is deleted.
        """
        with suppress(StoreError):
            if self._chat and self._settings_at:
                self._restore_model(self._chat)
            if self._chat and self._created_here:
                self._delete_if_empty(self._chat)
        self._settings_at = {}
        return self.begun

    def _restore_model(self, chat: Chat) -> None:
        """Undo a switch that no message followed, since a resume won't know of it."""
        address = last_address(chat)
        if address != str(self.server):
            chat.configure(**self._settings_at.get(address, {}))

    def _delete_if_empty(self, chat: Chat) -> None:
        if not (chat.read(-1) or chat.pins):
            chat.delete()
            self._chat = None

    def _start(self, settings: dict[str, Any]) -> None:
        self.id = new_id()
        self.user = self._own_user
        self.last_prompt = None
        self._chat = None
        self._chosen = {}
        self.configure(**settings | {"format": self.server.format})

    def _open(self, with_summarizer: bool = True, **arguments: Any) -> Chat:
        self._has_summarizer = with_summarizer
        return Chat(
            self.id,
            store=self.store,
            summarizer=self.server.summarizer() if with_summarizer else None,
            audience=self.audience,
            **arguments,
        )

    def _reopen(self, with_summarizer: bool) -> None:
        """Give the conversation the audience and summariser of the present server."""
        if self._chat:
            self._chat = self._open(with_summarizer, create=False)

    def _change_model(self, changes: dict[str, Any]) -> None:
        if self._chat and (address := last_address(self._chat)):
            names = (*MODEL_SETTINGS, "budget", "cache_marks")
            earlier = {name: getattr(self.settings, name) for name in names}
            self._settings_at.setdefault(address, earlier)
        self.configure(**changes)


def require_spoken(format: str, subject: str) -> None:
    if format not in SPOKEN_FORMATS:
        raise InputError(
            f"{subject} is {format}, and the terminal chat speaks only "
            f"{' and '.join(SPOKEN_FORMATS)}; show, export, fit, replay and eval take "
            "every format"
        )
