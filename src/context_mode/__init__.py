"""Decide what goes into each prompt of a long LLM conversation."""

from context_mode.client import ModelError, probe
from context_mode.conversation.asynchronous import AsyncConversation
from context_mode.conversation.conversation import Conversation, Pin
from context_mode.core.settings import Settings
from context_mode.core.states import Mode, Profile, State
from context_mode.engine.explain import Explanation
from context_mode.engine.lookup import RECALL_TOOL, Quote
from context_mode.engine.prompt import Prompt
from context_mode.engine.request import Document
from context_mode.errors import (
    BudgetError,
    ContextModeError,
    ConversationDeletedError,
    InputError,
    SettingsError,
    StoreError,
    StoreUnavailableError,
)
from context_mode.memory.longterm import Memory
from context_mode.stateless import fit, plan, recall
from context_mode.stores import MemoryStore, RedisStore, SQLiteStore, open_store
from context_mode.summarizer import ModelSummarizer
from context_mode.usage import TurnRecord, Usage

__all__ = [
    "RECALL_TOOL",
    "AsyncConversation",
    "BudgetError",
    "ContextModeError",
    "Conversation",
    "ConversationDeletedError",
    "Document",
    "Explanation",
    "InputError",
    "Memory",
    "MemoryStore",
    "Mode",
    "ModelError",
    "ModelSummarizer",
    "Pin",
    "Profile",
    "Prompt",
    "Quote",
    "RedisStore",
    "SQLiteStore",
    "Settings",
    "SettingsError",
    "State",
    "StoreError",
    "StoreUnavailableError",
    "TurnRecord",
    "Usage",
    "fit",
    "open_store",
    "plan",
    "probe",
    "recall",
]
