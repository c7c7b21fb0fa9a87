"""The rules of tic-tac-toe."""

import re
from dataclasses import dataclass
from typing import Literal

Mark = Literal["X", "O"]

LINES = ((1, 2, 3), (4, 5, 6), (7, 8, 9), (1, 4, 7), (2, 5, 8), (3, 6, 9), (1, 5, 9), (3, 5, 7))
DRAWN_ROW = re.compile(r"^[ \t]*([XO1-9.]) ?\| ?([XO1-9.]) ?\| ?([XO1-9.])[ \t\r]*$", re.MULTILINE)


@dataclass(frozen=True)
class Board:
    """Cells 1 to 9, row by row, each `X`, `O` or `.` for free."""

    cells: str = "........."

    def __post_init__(self) -> None:
        if not isinstance(self.cells, str) or not re.fullmatch(r"[XO.]{9}", self.cells):
            raise ValueError(
                f"{self.cells!r} is not a board: give nine of X, O and '.', as in 'X...O....'."
            )

    @staticmethod
    def find(text: str) -> "Board | None":
        """Read the last board drawn in `text`, in the layout of `draw`."""
        rows = DRAWN_ROW.findall(text)[-3:]
        if len(rows) < 3:
            return None
        return Board("".join(cell if cell in "XO" else "." for row in rows for cell in row))

    def draw(self) -> str:
        """Draw the board, showing each free cell by its number."""
        shown = [str(cell) if mark == "." else mark for cell, mark in enumerate(self.cells, 1)]
        return "\n".join(" | ".join(shown[start : start + 3]) for start in (0, 3, 6))

    @property
    def free_cells(self) -> list[int]:
        return [cell for cell, mark in enumerate(self.cells, 1) if mark == "."]

    @property
    def is_over(self) -> bool:
        return self.has_line("X") or self.has_line("O") or not self.free_cells

    def has_line(self, mark: Mark) -> bool:
        return any(all(self.cells[cell - 1] == mark for cell in line) for line in LINES)

    def place(self, mark: Mark, cell: int) -> "Board":
        return Board(self.cells[: cell - 1] + mark + self.cells[cell:])

    def completing_cells(self, mark: Mark) -> list[int]:
        """List the cells that would give `mark` three in a row."""
        return [cell for cell in self.free_cells if self.place(mark, cell).has_line(mark)]
