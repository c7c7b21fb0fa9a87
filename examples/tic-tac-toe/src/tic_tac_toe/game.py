"""One game between the model (X) and a seeded opponent (O)."""

import random
import re
from dataclasses import dataclass
from typing import Literal

from tic_tac_toe.board import Board

Outcome = Literal["win", "draw", "loss", "forfeit"]

MOVE_BLOCK = re.compile(r"<move>([^<]*)</move>", re.IGNORECASE)
ENDINGS: dict[Outcome, str] = {
    "win": "You win.",
    "draw": "It is a draw.",
    "loss": "You lose.",
    "forfeit": "You forfeit the game.",
}


def parse_move(reply: str | None) -> int | None:
    """Return the cell that a reply is, or that its move tags hold. "Not 5" is no move."""
    reply = reply or ""
    numbers = {move.strip().rstrip(".") for move in MOVE_BLOCK.findall(reply) or [reply]}
    return next((cell for cell in range(1, 10) if numbers == {str(cell)}), None)


def opponent_move(board: Board, seed: int | str) -> int:
    """Win if possible, else block, else play at random. Only a fork beats this."""
    cells = board.completing_cells("O") or board.completing_cells("X") or board.free_cells
    # Seeded by the position, so that neither retries nor other games affect the choice.
    return random.Random(f"{seed}:{board.cells}").choice(cells)


def ask_for_move(board: Board) -> str:
    free = ", ".join(map(str, board.free_cells))
    return f"{board.draw()}\n\nYou are X. Free cells: {free}. Which do you take?"


@dataclass
class Game:
    board: Board
    seed: int | str
    retries: int
    illegal_moves: int = 0

    def __post_init__(self) -> None:
        if self.board.is_over:
            raise ValueError(f"The game on {self.board.cells!r} is over: give an unfinished board.")

    @property
    def outcome(self) -> Outcome | None:
        if self.illegal_moves > self.retries:
            return "forfeit"
        if self.board.has_line("X"):
            return "win"
        if self.board.has_line("O"):
            return "loss"
        return None if self.board.free_cells else "draw"

    def play(self, reply: str | None) -> str:
        """Play the model's reply and the opponent's answer, and say what happened."""
        cell = parse_move(reply)
        if cell is None:
            self.illegal_moves += 1
            report = "A move is exactly one cell number, from 1 to 9."
        elif cell not in self.board.free_cells:
            self.illegal_moves += 1
            report = f"Cell {cell} is taken."
        else:
            self.board = self.board.place("X", cell)
            report = f"You took {cell}."
            if not self.board.is_over:
                answer = opponent_move(self.board, self.seed)
                self.board = self.board.place("O", answer)
                report += f" O took {answer}."

        if outcome := self.outcome:
            return f"{report}\n\n{self.board.draw()}\n\n{ENDINGS[outcome]}"
        return f"{report}\n\n{ask_for_move(self.board)}"
