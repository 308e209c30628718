"""Decide what goes into each prompt of a long LLM conversation."""

from context_mode.conversation.asynchronous import AsyncConversation
from context_mode.conversation.audience import Audience
from context_mode.conversation.conversation import Conversation, Pin
from context_mode.errors import (
    BudgetError,
    ContextModeError,
    ConversationDeletedError,
    InputError,
    SettingsError,
    StoreError,
    StoreUnavailableError,
)
from context_mode.llm import ModelError, probe
from context_mode.llm.summarizer import ModelSummarizer
from context_mode.llm.usage import TurnRecord, Usage
from context_mode.planning.explain import Explanation
from context_mode.planning.lookup import RECALL_TOOL, Quote, recall_tool
from context_mode.planning.prompt import Prompt
from context_mode.planning.request import Document
from context_mode.planning.settings import Settings
from context_mode.planning.states import Mode, Profile, State
from context_mode.stateless import fit, fit_request, plan, recall
from context_mode.stores import (
    MemoryStore,
    PostgresStore,
    RedisStore,
    SQLiteStore,
    open_store,
)
from context_mode.strategies.protocols import (
    Candidate,
    Retriever,
    RuleChanges,
    RuleFinder,
)
from context_mode.strategies.user_facts import Memory

__all__ = [
    "RECALL_TOOL",
    "AsyncConversation",
    "Audience",
    "BudgetError",
    "Candidate",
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
    "PostgresStore",
    "Profile",
    "Prompt",
    "Quote",
    "RedisStore",
    "Retriever",
    "RuleChanges",
    "RuleFinder",
    "SQLiteStore",
    "Settings",
    "SettingsError",
    "State",
    "StoreError",
    "StoreUnavailableError",
    "TurnRecord",
    "Usage",
    "fit",
    "fit_request",
    "open_store",
    "plan",
    "probe",
    "recall",
    "recall_tool",
]
