"""Tools for those who write formats: examples, lint, traces, and a listing of the compiled machine."""
