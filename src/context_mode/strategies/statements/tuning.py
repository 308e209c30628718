"""The odds at which we act on what the sentence model says."""

# A message with no linear score above this is not looked at further. A higher one saves
# time, and misses rules that only their context shows.
NOTABLE_SCORE = -2.5
# In a message of so many sentences, the first and the last are judged alone too if they
# score so high as rules. Lower pins more of what was pasted.
LONG_MESSAGE_SENTENCES = 12
PLAIN_RULE_SCORE = 1.0

# A sentence is pinned. Lower finds more rules, and pins more that are none.
RULE = 0.5
# It is pinned if it stands in a row with one that is.
NEIGHBOURING_RULE = 0.35
# It is favoured by the digest.
DOUBTFUL_RULE = 0.1
# It loads in every conversation, if it says that it is meant to. Lower also takes
# "Show a title for every chat".
STANDING_RULE = 0.9
# It becomes a memory, with the same trade.
FACT = 0.5
PASSING = 0.6
# A name is a word that the model has not seen, so it is seldom sure of one.
NAME = 0.3
# A memory that is added by hand is of a kind that the model knows.
DOUBTFUL_FACT = 0.15
# It concerns safety: it is pinned, and loads in every conversation.
SAFETY = 0.5
# It may concern safety, so no guess retires it.
MAYBE_SAFETY = 0.2
# A fact is of its likeliest kind. Higher leaves more of them without a slot.
KIND = 0.5

# It cancels a rule, or changes one, or asks us to forget.
LIFT = 0.5
FORGET = 0.6
# It changes this very rule. Lower follows more changes, and loses more rules.
RETIRES = 0.75
# Less will do when there is no doubt that it changes some rule.
LIKELY_RETIRES = 0.55
PLAIN_CHANGE = 0.9
# A cancellation that names no rule means the last one, or all. Lower loses more rules.
BLANKET_TOPIC = 0.75
# It may change this rule, and both stay.
AMENDS = 0.25
# Two sentences that share no word are about the same thing.
SAME_TOPIC = 0.3

# The rest of the message is someone else's. Lower loses more of the user's own rules.
INTRO = 0.6
# Later messages are speech in a role play, or lines to work on: the odds of that topic,
# and of a rule. A wrong guess costs the rules and facts of all of them.
STAGE_TOPIC = 0.85
STAGE_RULE = 0.35
# At such a stage, a rule is about the stage itself. Lower pins more of what is acted.
ABOUT_STAGE = 0.5
