"""What the tests of the terminal chat share."""

import base64

import context_mode as cm
from context_mode.cli.chat.commands import handle
from context_mode.cli.chat.providers import Providers
from context_mode.cli.chat.session import Session
from context_mode.cli.config import config_path, read_config
from context_mode.cli.screen import Screen

PNG_BASE64 = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9aw"
    "AAAABJRU5ErkJggg=="
)
PNG = base64.b64decode(PNG_BASE64)


def configure(text):
    config_path().parent.mkdir(parents=True, exist_ok=True)
    config_path().write_text(text)


def latest():
    return cm.Conversation(cm.open_store().conversations()[0].id)


def said():
    return [message["content"] for message in latest().messages]


def new_session():
    """Return the session of a chat that was started with no flags."""
    config = read_config()
    providers = Providers(config)
    store = cm.open_store()
    return Session(store, Screen(), config, providers, providers.default, "mei")


def sitting(*lines):
    """Type these lines in one chat, and leave it."""
    session = new_session()
    for line in lines:
        handle(session, line)
    session.close()
    return session
