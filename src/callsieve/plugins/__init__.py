"""callsieve inside other programs: vLLM and SGLang find their modules by entry point; transformers has a streamer."""
