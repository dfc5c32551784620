"""The OpenAI-compatible proxy behind `callsieve serve`. Private: the command is its interface."""
