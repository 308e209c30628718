"""The tuned numbers of shrinking, each with what it trades off.

A limit is a number of tokens. Rooms, lengths and widths are numbers of characters,
which are cheap to count. "More" in a comment means a larger number.
"""

# ---- Fitting a limit (__init__.py, fitting.py)

# The limit must be this many times the hint's size. More keeps more text, fewer hints.
LIMIT_PER_HINT = 3
# Counted to learn a text's characters per token. More is more exact, and slower.
DENSITY_SAMPLE = 1000
# A cap on that figure. More trusts a start of white space to stand for the whole text.
MAX_CHARS_PER_TOKEN = 5

# To tell that a text is too long, only a prefix is counted: this many characters for
# each token of the limit, and some more. More counts more, and needs fewer rounds.
PREFIX_CHARS_PER_TOKEN = 8
PREFIX_EXTRA_CHARS = 256
# By how much the prefix grows in each round, with the same trade.
PREFIX_GROWTH = 4
# The tokens that a word cut in two may add. Less risks shrinking a text that fits.
PREFIX_SLACK_TOKENS = 16

# The search for the fullest rendering starts here. A worse guess costs a try.
GUESSED_CHARS_PER_TOKEN = 3.5
# It stops at this share of the limit, or after this many tries if one has fitted.
# More of either fills the limit better, and counts more tokens.
FULL_ENOUGH = 0.94
MAX_TRIES = 8
# The share of the limit that a guess aims at. More overshoots more often.
AIM = 0.98
# By how much the room may grow in one try. More gets there sooner, or overshoots far.
MAX_ROOM_GROWTH = 3
# After this many tries it bisects. More suits renderings that grow evenly.
PROPORTIONAL_TRIES = 2

# The code points that are kept together as one character; a family emoji has eleven.
# More keeps odder ones whole, and looks further back at each cut.
LONGEST_CHARACTER = 32
# How far back a run of flags is paired up, with the same trade.
LONGEST_FLAG_RUN = 256

# ---- The focus (focus.py)

# How much of it is read, and how many terms stay. More finds more, and is slower.
FOCUS_CHARS = 6000
MAX_TERMS = 64
# Shorter English words are left out. Less matches inside too many other words.
SHORTEST_TERM = 3
# A longer term is matched by its start. More is more exact, and slower.
LONGEST_TERM = 80
# What a match counts for. A wider gap favours ids and paths over plain words.
NAME_WEIGHT = 1.0
WORD_WEIGHT = 0.5
# A term in over this share of the lines or items is ignored. More lets in noise.
MAX_MATCHING_SHARE = 0.5

# ---- Splitting a text into lines (spans.py)

# A line wider than a part of the room is split, within these bounds. Narrower lines
# are picked more exactly, and read as scraps.
LINES_PER_ROOM = 3
MIN_WIDTH = 32
MAX_WIDTH = 300
# Its pieces are the width divided by this, with the same trade.
PIECES_PER_WIDTH = 2
# A piece is at least its width divided by this. More ends more pieces at a sentence.
SHORTEST_PIECE_DIVISOR = 4
# The indentation that stays with a line. More keeps deep nesting, and costs room.
MAX_INDENT = 80

# Of a long text, each end is judged line by line: this many characters, or this many
# rooms if that is more. More misses less, and is slower.
END_CHARS = 20_000
END_ROOMS = 2
# A text is long if it is over this many times one such end, with the same trade.
LONG_TEXT_ENDS = 3
# Its middle is searched for the landmarks and for this many terms of the focus, up to
# this many times from each side. More misses less, and is slower.
SEARCHED_TERMS = 24
HITS_PER_SIDE = 6

# ---- The kind of a text (kinds.py)

# A diff has a hunk in its first lines. More allows a longer preamble, and takes more
# logs that quote a diff for one.
DIFF_LINES_READ = 40
# Lines above "+++" in which a "diff" line already names the file. More may take the
# previous file's line for it.
DIFF_HEADER_LINES = 4

# A table is told from its first lines: so many of them, and such a share, have the
# same number of columns. Stricter numbers lose headers; looser ones promote prose.
TABLE_LINES_READ = 24
TABLE_MIN_ROWS = 4
TABLE_MIN_SHARE = 0.6
# The first cells of its header have at most so many words, with the same trade.
HEADER_CELLS_READ = 3
HEADER_CELL_WORDS = 4

# Code has so many definitions, and one for every so many lines. Looser numbers take
# logs for code, and then miss their errors.
CODE_MIN_DEFINITIONS = 2
CODE_LINES_PER_DEFINITION = 80
# Imports count in its first lines. More spends room on local imports.
IMPORT_LINES_READ = 60

# ---- The worth of a line (kinds.py, lines.py)
# Lines are kept in order of worth, so raising one number takes room from the rest.

# The first and last error, a diff's files and the rule under a table's header.
ESSENTIAL = 3.0
TABLE_HEADER = 6.0

# A line is worth 1 at the head, and half of that so many lines on. More favours the
# ends over what is found in the middle.
END_HALF_LINES = 3
# Added to the very first and the very last line.
END_BONUS = 1.5
# The worth of the tail beside the head. A log ends in its verdict, and a diff doesn't.
LOG_TAIL = 1.0
CODE_TAIL = 0.6
DIFF_TAIL = 0.3

ERROR = 1.6
# An error's worth is divided by 1 plus this for each earlier line like it. More shows
# more kinds of error, and fewer cases of one.
ERROR_REPEAT_PENALTY = 3
HEADING = 0.7
ITEM_OR_WARNING = 0.5
# Multiplies an ordinary line that repeats another but for its numbers.
REPEAT_FACTOR = 0.5

# The frames at these offsets from an error are the innermost, whichever way a language
# prints them. More offsets show more of the library in which it was raised.
INNERMOST_OFFSETS = (-3, -2, -1, 1)
INNERMOST_FRAME = 1.5
OWN_FRAME = 1.1
# Multiplies a frame's worth for the line of source code below it.
SOURCE_LINE_FACTOR = 0.7

IMPORT = 0.3
DEFINITION = 0.6
# Added to a definition, divided by 1 plus its indentation. More favours outer ones.
TOP_LEVEL_BONUS = 0.3

HUNK_HEADER = 1.2
CHANGED_LINE = 0.4
# Added to a change at the start of its hunk, and halved so many lines on. A steeper
# fall shows the start of every hunk; a flatter one shows fewer hunks whole.
EARLY_CHANGE_BONUS = 0.7
EARLY_CHANGE_HALF_LINES = 10
# Multiplies an unchanged line of a diff.
DIFF_CONTEXT_FACTOR = 0.3

# Added for a full match of the focus. More favours what was asked for over errors.
MATCH_BONUS = 2
# The lines at these offsets from a match are worth this much of it, falling with the
# root of the offset. More shows more of one match, and fewer matches.
NEIGHBOUR_OFFSETS = (-1, 1, 2, 3, 4, 5, 6)
NEIGHBOUR = 0.8
# A neighbour starts within so many widths. More may reach across an unread part.
NEIGHBOUR_WIDTHS = 8

# ---- What the focus names (named.py, lines.py)

# A name of more definitions or rows than this names none. More keeps overloads whole,
# and takes more categories for names.
MAX_NAMESAKES = 3
# So many mentions of a name are looked at. More misses less, and is slower.
MENTIONS_READ = 200
# A named part is read for up to so many estimated rooms, with the same trade.
NAMED_ROOMS = 3

# ---- Writing an excerpt (lines.py)

# What a gap's mark is taken to cost. More leaves more room for marks than they need.
MARK_LENGTH = 12
# Once under this share of the room is left, the first line that doesn't fit ends the
# search. Less fills the room better, with stray short lines.
NEARLY_FULL_SHARE = 0.125
# A gap of fewer lines gets the short mark. Less says more, and costs tokens.
COUNTED_GAP_LINES = 5
# White space up to the first length stays, and up to the second it is collapsed with
# no mark. More keeps more of the layout, or hides a larger gap.
KEPT_BLANK = 2
UNMARKED_BLANK = 200
# Read beyond the room when a text is only clipped, as its start may be white space.
CLIP_SLACK = 64

# ---- JSON (json_text.py, structured.py)

# Tags or status lines on either side of a value. More finds more values, and gives
# more room to text that is never shrunk.
MAX_WRAPPER = 400
# What is nested deeper is cut. More risks Python's recursion limit.
MAX_DEPTH = 40
# Below this, keys and items are not ranked. More is slower, as each level reads all
# that is below it.
MAX_RANKED_DEPTH = 6

# A value this short is never cut, since its mark would be nearly as long.
UNCUT_VALUE = 24
# In an object, a value this short stays whole. More leaves less for the long ones.
SHORT_VALUE = 48
# In arguments with a fixed schema, only a longer string is cut. Less also cuts paths.
LONG_STRING = 300
# Set aside for each long value while keys are chosen. More shows fewer keys, and more
# of their values.
LONG_VALUE_RESERVE = 12
# In less room, a string is clipped to its start. Less gives excerpts of mostly marks.
MIN_EXCERPT_ROOM = 72

# What it takes to say which record this is. More says more of each, for fewer arrays.
BRIEF_RECORD = 70
# A further item is cut to fit only while the room divided by this is left. More fills
# the room better, with fragments.
CUT_ITEM_DIVISOR = 8
# A cut item shares what is left among up to this many. More shows less of more items.
CUT_ITEM_SHARES = 2

# Items searched for the focus, and keys or items ranked. More misses less, but slowly.
SEARCHED_ITEMS = 100_000
MAX_RANKED = 5000
# The score above which an item goes first. More keeps more of the array's start.
MATCH_THRESHOLD = 0.15
# So many items are checked for an error, in so many characters. More is slower.
CHECKED_ITEMS = 200
CHECKED_ITEM_CHARS = 600
# So many failed items get this score, unless over this share of all have failed. More
# of any favours errors over what was asked for.
MAX_FAILED_ITEMS = 3
FAILED_ITEM_SCORE = 0.4
MAX_FAILED_SHARE = 0.5

# In an object with more keys than this, so many that the focus names go first. More of
# them push out the keys that name the record.
FEW_KEYS = 20
MAX_ASKED_KEYS = 8
# So many keys that name the record come next. More push out its first fields.
MAX_NAMING_KEYS = 2
# They are sought among the first keys, by their endings. More is slower.
NAMING_KEYS_READ = 100
KEY_ENDING_CHARS = 40

# ---- Arrays as tables (__init__.py, tables.py)

# A value is tried whole, and as tables, if it has up to this many characters for each
# token of the limit. More finds tables with longer keys, and reads more in vain.
WHOLE_CHARS_PER_TOKEN = 40
# A table has so many objects, and this share of its cells filled. Less gives tables
# that save little.
TABLE_MIN_OBJECTS = 4
TABLE_MIN_FILLED = 0.6

# ---- HTML (markup.py)

# A page's opening tag is within its first characters. More allows longer status lines,
# and takes more code that quotes a page for one.
PAGE_START_CHARS = 600
# A part of a page is told from its first characters: such a share is in lines that
# start with a tag, with so many closing tags. Looser numbers strip tags from templates.
FRAGMENT_CHARS = 4000
FRAGMENT_MIN_SHARE = 0.6
FRAGMENT_MIN_TAGS = 3
# A parser takes quadratic time on deep nesting, so it gets this many tags at a time.
# More is slower on such pages, and splits fewer elements.
TAGS_PER_BATCH = 1000
# The batches that are read at each end of a page. More misses less, and is slower.
HEAD_BATCHES = 40
TAIL_BATCHES = 10
