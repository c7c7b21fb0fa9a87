"""Win a game of tic-tac-toe against a seeded opponent."""

from tic_tac_toe.environment import load_environment, solution

__all__ = ["load_environment", "solution"]
