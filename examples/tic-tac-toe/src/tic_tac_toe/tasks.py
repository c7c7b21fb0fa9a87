"""Starting positions from which X can force a win, but not in one move."""

import random
from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import Literal, TypedDict

from tic_tac_toe.board import Board
from tic_tac_toe.game import ask_for_move

Split = Literal["train", "eval"]

# How many marks X and O start with. Where O has one more, O opened the game.
OPENINGS = {(1, 1), (1, 2), (2, 2), (2, 3)}
EVAL_EVERY = 4


class Info(TypedDict):
    board: str
    seed: int


class Task(TypedDict):
    question: str
    answer: str
    info: Info


@cache
def forcing_move(board: Board) -> int | None:
    """Return a move with which X wins against any defence, if there is one."""
    if board.is_over:
        return None
    for cell in board.free_cells:
        after = board.place("X", cell)
        if after.has_line("X"):
            return cell
        defences = [after.place("O", answer) for answer in after.free_cells]
        if defences and all(map(forcing_move, defences)):
            return cell
    return None


def shape(board: Board) -> str:
    """Name a position so that its rotations and reflections share the name."""
    cells, views = board.cells, []
    for _ in range(4):
        cells = "".join(cells[index] for index in (6, 3, 0, 7, 4, 1, 8, 5, 2))
        views += [cells, cells[6:] + cells[3:6] + cells[:3]]
    return min(views)


def _positions() -> Iterator[Board]:
    for cells in map("".join, product(".XO", repeat=9)):
        if (cells.count("X"), cells.count("O")) in OPENINGS:
            board = Board(cells)
            if not board.completing_cells("X") and forcing_move(board):
                yield board


def make_tasks(split: Split, *, seed: int = 0) -> list[Task]:
    """Make a split's tasks. Splits share no position, even turned or mirrored, for any seed."""
    positions = list(_positions())
    eval_shapes = set(sorted(set(map(shape, positions)))[::EVAL_EVERY])
    boards = [board for board in positions if (shape(board) in eval_shapes) == (split == "eval")]
    rng = random.Random(f"{seed}:{split}")
    rng.shuffle(boards)
    return [
        Task(
            question=ask_for_move(board),
            answer=str(forcing_move(board)),
            info=Info(board=board.cells, seed=rng.randrange(2**31)),
        )
        for board in boards
    ]
