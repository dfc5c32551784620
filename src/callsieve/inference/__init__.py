"""Formats for models that the catalog lacks: read from a chat template, or made from a tag alone."""
