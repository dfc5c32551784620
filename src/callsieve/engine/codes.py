"""The small numbers that the compiler and the engine share."""

# Operations that read the output.
LITERAL = 0  # `text`, with any whitespace inside it
CHOICE = 1  # the first of `options` that leads to a match
JSON = 2  # a value of `shape`, in `dialect`
WORD = 3  # a name, an id, a bare key or \w
KEY = 4  # a key up to one of `stops`
RAW = 5  # text up to the first of `stops` at which the next steps reach a CUT
STREAM = 6  # the same, but given out as it is read
BACKREFERENCE = 7  # the latest name or key again
LINE_BREAK = 8
SPACE = 9
AT_END = 10
# Operations that read nothing.
SETTLE = 11  # the match is certain: give out what it has captured
MATCH = 12
CUT = 13  # the closer has matched, so the raw hole ends there for good
LOOK = 14  # try `body`, then go on from the same place
LOOK_END = 15
GIVEN = 16  # capture `text` as the name or key
ID_START = 17
ID_END = 18
FAIL = 19

# What a step's text is for.
DROPPED = 0
NAME = 1
ID = 2
ARGUMENT_KEY = 3
ARGUMENT = 4  # the value of the latest key
ARGUMENTS = 5  # all of a call's arguments
STANDALONE = 6  # calls, or else a value
CONTENT = 7
REASONING = 8

# Kinds of JSON value, as bits.
STRING = 1
INTEGER = 2
FRACTION = 4
BOOLEAN = 8
NONE = 16  # null, whose own name C has taken
ARRAY = 32
OBJECT = 64

# Whether a JSON object is a call.
NEVER = 0
IF_NAMED = 1  # its type declares a name
IF_COMPLETE = 2  # untyped: it needs a name and an arguments object

# How a scanner or a candidate stands.
MORE = 0
DONE = 1
FAILED = 2
CUT_OFF = 3  # the output ended behind an opening marker
ABANDONED = 4  # past a limit: released without being searched again
