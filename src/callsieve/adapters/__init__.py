"""Turn events into the responses of the OpenAI, Anthropic and Ollama chat protocols."""

from callsieve.adapters.anthropic import Anthropic
from callsieve.adapters.base import End
from callsieve.adapters.ollama import Ollama
from callsieve.adapters.openai import OpenAI

__all__ = ["Anthropic", "End", "Ollama", "OpenAI"]
