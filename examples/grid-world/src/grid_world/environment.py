"""The Gymnasium environment."""

import string
from typing import Any

import gymnasium
import numpy

from grid_world.maze import AGENT, GOAL, Action, make_maze, move, ways_from

MISSION = "Rows are listed from the top. You are 2. Reach 3 in few steps. 1 is a wall."


class MazeEnv(gymnasium.Env):
    actions = Action
    """The hub shows a model these names."""

    def __init__(self, difficulty: int = 2, render_mode: None = None) -> None:
        if difficulty not in range(1, 6):
            raise ValueError(f"difficulty must be from 1 to 5, not {difficulty!r}.")
        self.size, self.density = 3 + 2 * difficulty, 0.1 + 0.05 * difficulty
        self.max_steps = self.size**2
        self.action_space = gymnasium.spaces.Discrete(len(Action))
        self.observation_space = gymnasium.spaces.Dict(
            grid=gymnasium.spaces.Box(0, GOAL, (self.size, self.size), numpy.int8),
            mission=gymnasium.spaces.Text(100, charset=string.ascii_letters + string.digits + " ."),
        )

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[dict, dict]:
        super().reset(seed=seed)
        self.walls, self.agent, self.goal = make_maze(self.np_random, self.size, self.density)
        self.fewest_steps, self.steps = len(self.solution()), 0
        return self._observe(), {}

    def step(self, action: int) -> tuple[dict, float, bool, bool, dict]:
        self.agent = move(self.walls, self.agent, Action(int(action)))
        self.steps += 1
        has_arrived = self.agent == self.goal
        # Paid only on arrival, so no loop can farm it.
        reward = self.fewest_steps / self.steps if has_arrived else 0.0
        return self._observe(), reward, has_arrived, self.steps >= self.max_steps, {}

    def solution(self) -> list[Action]:
        """The hub plays this as the task's reference."""
        return ways_from(self.walls, self.agent)[self.goal]

    def _observe(self) -> dict:
        grid = self.walls.astype(numpy.int8)
        grid[self.goal], grid[self.agent] = GOAL, AGENT
        return {"grid": grid, "mission": MISSION}
