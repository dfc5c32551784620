"""Tool definitions, and what their JSON Schemas say."""
