"""Settle a refund request by the shop's rules, graded on the end state."""

from refund_desk.environment import load_environment, solution

__all__ = ["load_environment", "solution"]
