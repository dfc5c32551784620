"""Pattern text to syntax tree."""
