"""Making mazes, and finding the shortest way through one."""

from collections import deque
from enum import IntEnum

import numpy

FLOOR, WALL, AGENT, GOAL = range(4)

Cell = tuple[int, int]


class Action(IntEnum):
    UP = 0
    DOWN = 1
    LEFT = 2
    RIGHT = 3


_MOVES = {Action.UP: (-1, 0), Action.DOWN: (1, 0), Action.LEFT: (0, -1), Action.RIGHT: (0, 1)}


def move(walls: numpy.ndarray, cell: Cell, action: Action) -> Cell:
    row, column = cell[0] + _MOVES[action][0], cell[1] + _MOVES[action][1]
    is_inside = 0 <= row < len(walls) and 0 <= column < len(walls)
    return (row, column) if is_inside and not walls[row, column] else cell


def ways_from(walls: numpy.ndarray, start: Cell) -> dict[Cell, list[Action]]:
    """A shortest way to each cell that can be reached, nearest first."""
    ways, waiting = {start: []}, deque([start])
    while waiting:
        cell = waiting.popleft()
        for action in Action:
            if (reached := move(walls, cell, action)) not in ways:
                ways[reached] = [*ways[cell], action]
                waiting.append(reached)
    return ways


def make_maze(
    draw: numpy.random.Generator, size: int, density: float
) -> tuple[numpy.ndarray, Cell, Cell]:
    """Walls, a start and a goal that is at least `size` steps from it."""
    while True:
        walls = draw.random((size, size)) < density
        start = (int(draw.integers(size)), int(draw.integers(size)))
        walls[start] = False
        goal, way = list(ways_from(walls, start).items())[-1]
        if len(way) >= size:
            return walls, start, goal
