"""Generated outputs with known results, for testing a format or the code around one."""

from callsieve.testing.generator import Output
from callsieve.testing.promises import check_format
from callsieve.testing.strategies import outputs, splits, values

__all__ = ["Output", "check_format", "outputs", "splits", "values"]
