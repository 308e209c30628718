"""The planner's tuned numbers, each with what it trades off.

The room is what the budget has beyond the messages that must be sent. A share of it
that is not used flows to the others.
"""

from dataclasses import dataclass

from context_mode.planning.states import Mode, Profile


@dataclass(frozen=True, slots=True)
class Shares:
    head: float  # of the room: the digest and the finished steps
    steps: float  # of the head: what the finished steps may take before the digest
    tail: float  # of the room: held back for recall, so that it displaces nothing
    recall: float  # of `recall_tokens`, for a message that doesn't reach back


SHARES = {
    Profile.CHAT: Shares(head=0.14, steps=0.5, tail=0.11, recall=0.3),
    Profile.QA: Shares(head=0.12, steps=0.5, tail=0.11, recall=1.0),
    Profile.TASK: Shares(head=0.22, steps=0.9, tail=0.03, recall=0.5),
}

# The head. A larger one remembers more, and leaves fewer turns verbatim.
MOST_HEAD_TOKENS = {
    Mode.AUTO: 6000,
    Mode.FULL: 6000,
    Mode.HYBRID: 2000,
    Mode.SUMMARY: 2000,
}
MOST_DIGEST_TOKENS = {
    Mode.AUTO: 2500,
    Mode.FULL: 0,
    Mode.HYBRID: 1000,
    Mode.SUMMARY: 600,
}
# In a small room, the finished steps tell an agent more than the one or two whole
# steps that would take their place.
LEAST_TASK_HEAD_TOKENS = 1100
MOST_TASK_HEAD = 0.65  # of the room, in reaching that
# Beside finished steps, the most of the head for statements that the work likely needs.
STATEMENTS_BESIDE_STEPS = 0.2
# Of the budget: a head that needs it may grow by this. It lies above the threshold of a
# compaction, so it displaces nothing. Under a larger budget it would cost cache hits.
HEAD_GROWTH = 0.15
GROWS_UNDER_BUDGET = 2500
GROWS_UP_TO = 5  # budgets of cut turns: of a longer log, no head would hold enough
FROZEN_HEAD_TOKENS = 80  # one line on where things stood
LEAST_SECTION_TOKENS = 16  # with less, a section says nothing worth its heading
FAVOURED_TURNS = 30  # after a shift, the digest favours the words of so many turns

# Rules, memories and documents
MOST_RULES = 0.5  # of the room: rules past their quota outrank older turns up to this
LEAST_RULE_TOKENS = 200  # their quota is no smaller, where the room allows
FAR_BACK_TURNS = 10  # a rule further back than this is repeated in the tail
FAR_BACK_TOKENS = 1500  # and so is one with this much after it
MOST_MEMORIES = 0.2  # of the room
LEAST_RECALL_TOKENS = 30  # with less, no quote is worth its heading
SPARE_FOR_DOCUMENTS = 0.1  # of the budget: this much fits above the threshold

# The latest exchange, which a follow-up needs
EXCHANGE = 0.25  # of the budget: up to this size, it outranks recall
BESIDE_EXCHANGE_TOKENS = 80  # a larger one stays if it leaves this for our own lines
SHRUNK_EXCHANGE = 0.7  # of the room: what it is shortened to if it doesn't
LEAST_EXCHANGE_TOKENS = 200  # with less than this, it is dropped instead
LATEST_STEPS = 0.08  # of the room: what stays verbatim of a long loop's earlier steps

# Compactions. Deeper ones are rarer, and so cost fewer misses in the provider's cache.
DEEPER = 0.6  # idleness and a shift of intent cut to this part of `compact_to`
FULL_MODE_KEEPS = 0.8  # of the room
LEAST_GROWTH = 0.6  # of the room: under a large system prompt, wait for this much
# For so many turns after one, the threshold is higher by this share of the budget. More
# spaces them out when turns are long, and leaves less room for a head to grow.
GRACE_TURNS = 6
GRACE = 0.18
HYBRID_TURNS = 5  # verbatim in hybrid mode, unless `max_turns` is set
SUMMARY_TURNS = 2  # verbatim in summary mode, just after a refresh
INTENT_TURNS = 5  # a message's intent is compared with those of so many turns
THAW_TURNS = 40  # a message that is about the same things as one of these thaws
THAW_MESSAGES = 6  # of the latest messages, the replies count too

# Tool loops. Each compaction has the provider read all that follows the task again.
LOOP_KEEPS = 0.6  # a loop is cut to this part of `compact_to`
LOOP_GROWTH = 0.5  # of the budget: it then grows by this before the next compaction
LOOP_FULL = 0.98  # of the budget, unless it gets this full: the rest is for our lines
MOST_KEPT = 0.5  # of the room beside our sections: the most for its earlier steps
LOOP_TAIL = 0.15  # of the room: for recall, in a loop that has earlier turns

# The task of an earlier turn. Keeping it costs room, and losing it may cost the work.
MOST_TASK = 0.6  # of the room: a longer one is left to the digest
LEAST_BRIEF_TOKENS = 200  # a request this long is a brief, which outlasts remarks
REMARK = 0.25  # of the brief's length: a longer message is a new task
MOST_REMARKS = 2  # after more different ones, the work has moved on

# Tool results
OLD_RESULT = 0.06  # of the room: what an older result is shrunk to
LEAST_OLD_RESULT_TOKENS = 100
WHOLE_STEP = 0.7  # of the room: the most that the step under way keeps
LONE_STEP = 0.95  # with little before it, it may have what that leaves of this much


def head_tokens(profile: Profile, room: int) -> int:
    """Return the part of the room that is for the digest and the finished steps."""
    tokens = SHARES[profile].head * room
    if profile is Profile.TASK:
        tokens = max(tokens, min(LEAST_TASK_HEAD_TOKENS, MOST_TASK_HEAD * room))
    return int(tokens)
