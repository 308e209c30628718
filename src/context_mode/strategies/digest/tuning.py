"""The digest's tuned numbers, each with what it trades off."""

# A sentence's score is the log of the odds that the work depends on it. Most weights
# are fitted. These are set, since the conversations for fitting have too few of them.
SET_WEIGHTS = {
    "identifier": 3.0,
    "opening": 2.5,
    "doubtful": 1.0,
    "echo": -2.5,
    "long": -1.0,
}
ACTED_ON = 0.0  # the least score of a request that tools were run for
# With this score a sentence is likely needed, and more room is sought for it. Lower
# keeps more of them, and fewer turns verbatim.
NEEDED = -2.5
# With less it is never shown. Lower lets in filler.
LEAST_SCORE = -3.5
LEAST_VAGUE_SCORE = -2.4  # the same, for a sentence with no number, date or identifier
LEAST_SOCIAL_SCORE = -0.6  # and for one that also exclaims, or speaks of the other side
BREVITY = 0.7  # how much a long sentence is held back. More keeps more, and lesser ones
# A rank falls by this for each byte read since. More favours the recent.
FADING = 1.5e-5
CURRENT = 2.0  # for the latest task, next step and open matter
CURRENT_LINES = 1  # of each
FAVOURED = 1.5  # for a word of the new intent, after a shift
MOST_CHANGES = 2  # the latest that may change a sentence are shown with it
# A reply is an echo, and a statement is restated, with this share of its terms.
SAME_TERMS = 0.6

# Shares of the room. What one leaves goes to the statements.
MOST_REQUEST = 0.4
MOST_PLAN = 0.8  # of what is left, for a list or a plan that the user approved
MOST_PROPOSAL = 0.3  # for a plan that nobody took up
MOST_ANSWERS = 0.4  # for what the user answered through a tool
MOST_OPEN = 0.15
MOST_WORK = 0.15
MOST_TOPICS = 0.15
LEAST_OVERVIEW = 0.1  # for those two together, though statements want it
# So many sentences that may be rules come first, and recall leaves room for them.
RESERVED_DOUBTFUL = 3
MOST_DOUBTFUL_TOKENS = 100

# How far back each part looks. Further finds more that is out of date, and is slower.
BYTES_READ = 100  # for each token of room
MOST_BYTES_READ = 120_000
TOKENS_PER_OLD_MESSAGE = 10  # of room: one older message with an identifier is read
PLAN_TURNS = 40
QUESTION_TURNS = 12
MOST_QUESTIONS = 3
TOPIC_TURNS = 12  # without a pause, a topic is taken to last so long
TOPIC_PAUSE = 3600  # seconds
TOPIC_WORDS = 4

# Lengths, in characters. Reading more takes time, and mostly finds pasted text.
USER_END = 3000  # read at each end of a user's message
REPLY_END = 400  # and of a reply
LONG_REQUEST = 1500
LONG_REPLY = 500  # of a longer one, only a few sentences at each end are read
OPENING = 200
LONGEST_SENTENCE = 300  # a longer one is judged clause by clause
SHORT_ANSWER = 60  # a shorter answer is shown with its question
SHORT_REPORT = 160  # of work with tools: a shorter one is shown whole
LEAST_WORK = 400  # a shorter reply is no piece of work
LONGEST_NAME = 100  # of a piece of work, a skill or a file

LONG_REPLY_SENTENCES = 2
LABEL_TOKENS = 3  # what a row's speaker and date take on average
HEADING_TOKENS = 6
