"""Recall's tuned numbers, each with what it trades off.

The fitted weights are in data/weights.json. A change to the numbers of the first three
groups changes what the model sees, so run training/recall/fit.py after it.
"""

# Passages. Larger ones keep more context, and fewer of them fit in a prompt.
WHOLE_MESSAGE_TOKENS = {"user": 220, "assistant": 130, "tool": 130, "other": 130}
PASSAGE_TOKENS = 120  # of the parts of a longer message
PAUSE_SECONDS = 1_800  # a longer silence opens another sitting
SHORTEST_SITTING = 3  # messages; the answer to a greeting opens no sitting of its own

# What a term is worth, where an ordinary one is worth 1. More lets it outvote the
# topic, and less loses the queries that have nothing better.
FRAMING_WORTH = 0.2  # "remember", "kind", or the name of a speaker
CHARACTER_WORTH = 0.4  # one character of a script without spaces
# A query is translated if the log holds less than this share of its Chinese terms. More
# serves logs in both languages, and adds wrong translations in Chinese ones.
TRANSLATED_BELOW = 0.1

# Candidates for the model. More of anything finds a little more, and takes longer.
MOST_TERMS = 32  # of a query, for any search
WIDENED_TERMS = 10  # their related words are looked for too
MOST_MATCHES = 4_000  # past this, the commonest terms keep only their latest
CANDIDATES = 128  # and twice as many more as the room would hold
CONTEXT_BACK = 12  # the messages around a passage that the model reads
CONTEXT_AHEAD = 4
TOLD_WITHIN_DAYS = 10  # an event is often told some days after it
# The rough score that picks the candidates, in units of the best match.
FADING = 0.85  # what is left of a match with each message of distance
FAVOUR = 0.5  # for each of: a short message, and the person, day or stance asked about
MOST_RELATED = 0.25  # more lets one related word crowd out exact matches

# Plain search, which is BM25.
PLAIN_RESULTS = 32
PLAIN_SHARPNESS = 4  # more trusts the best match, and less spreads over the others
# BM25's penalty for length. More favours short passages, where people tell of their
# own lives, and less favours the long ones that explain things.
LENGTH_PENALTY = 0.05
PERSONAL_LENGTH_PENALTY = 0.75

# Each search gives each of its passages a probability, and those are added up.
# The weight of a second hop, and of plain search for a personal question, which the
# model was fitted on. More guards their kinds of question, at the others' cost.
SECOND_OPINION = 0.1
LIKELY = 0.1  # a passage this likely leads to a second hop, which takes time
RARE_PASSAGES = 5  # an identifier that no more hold is always quoted
MOST_QUESTIONS = 3  # of one message; each takes a search of its own
DENSE_WEIGHT = 0.4  # of a standard deviation of nearness, in the model's score
DENSE_MATCH = 2.0  # standard deviations; a passage so near counts as a match

# Packing
SIZE_POWER = 0.65  # 1 would fill the room with scraps, and 0 with a few long passages
MOST_MISFITS = 16  # passed over for their size; more fill the last room with scraps
LEAST_GROUND = 0.05  # of the query, near a passage; less lets in chance matches
SAME_SITTING = 0.75  # what each quote leaves the next of its sitting, for a count
SURE = 0.25  # a passage this likely comes with its context, at the others' cost
LEAD_TOKENS = 90  # that context: the messages from a name to its answer

# Need. The strength of a match is the share of the query that it holds. Lower bounds
# miss fewer answers, and spend more tokens on chance matches.
NO_NEED = 0.08  # up to this strength, nothing is quoted
FULL_NEED = 0.22  # from this strength, all the room is used
FULL_TOKENS = 1_700  # in between, a part of this is, or of the budget if that is less
# A match may be by chance if it weighs less than so many of the rarest terms, unless it
# holds most of the query. It then gets this much at most.
CHANCE_TERMS = 1.5
MOST_OF_QUERY = 0.6
CHANCE_NEED = 0.35
LATEST_MESSAGES = 4  # they are verbatim in any prompt
# A message carries on their topic if they match it best or, if it is long, if they
# hold this share of it. It then gets less, so that most turns are quick and have little
# that is not cached.
FOLLOWING_SHARE = 0.18
FOLLOWING_NEED = 0.2
FOLLOWING_RESULTS = 6
REACHING_NEED = 0.35  # from this need, quotes may displace recent turns
TASK_MESSAGES = 8  # but with a tool result among so many, only if the query points back
LONG_NEED = 0.5  # the most for a long message, which brings its own context

# Pieces of work. Quoting more of them whole leaves less room for other passages.
LEAST_WORK_TOKENS = 30  # a shorter reply is one only if it has a list or code
RIVAL_SHARE = 0.5  # of the best match; another piece that has this comes too
VERSION_OVERLAP = 0.3  # of their terms; replies that share less are different pieces
VERSION_REACH = 8  # messages from one version to the next
# What a term counts for a piece if it is not in its request. More lets long replies
# win by chance, and less misses a piece that was named only once.
REPLY_ONLY = 0.7
EARLIER_EXCHANGE = 0.35
