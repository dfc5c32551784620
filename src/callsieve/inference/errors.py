"""What can be wrong with a chat template."""

from callsieve.errors import FormatError

NO_CALLS = "the chat template writes no tool calls"


class TemplateError(FormatError):
    """A chat template cannot be read, or refuses a conversation."""


class TemplateLimitError(TemplateError):
    """A chat template takes too much time, memory or output."""


class NotUnderstood(TemplateError):
    """A chat template writes calls, but no patterns were found that read them back."""

    def __str__(self) -> str:
        hint = "callsieve.loose needs only the tag that opens a call"
        return f"the chat template writes tool calls in a way that cannot be understood: {self.args[0]}; {hint}"
