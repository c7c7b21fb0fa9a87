"""Work out long sums with a calculator tool."""

from long_arithmetic.environment import load_environment

__all__ = ["load_environment"]
