"""A Gymnasium maze with potential-based shaping, which sums to zero over any loop or episode."""

import gymnasium
import numpy

SIZE = 7
MOVES = [(-1, 0), (1, 0), (0, -1), (0, 1)]


class ShapedMaze(gymnasium.Env):
    def __init__(self):
        self.action_space = gymnasium.spaces.Discrete(4)
        self.observation_space = gymnasium.spaces.Box(0, 3, (SIZE, SIZE), numpy.int8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.ways = {}
        while max(map(len, self.ways.values()), default=0) < 12:
            self.walls = self.np_random.random((SIZE, SIZE)) < 0.3
            self.goal = tuple(self.np_random.integers(SIZE, size=2).tolist())
            self.walls[self.goal], self.ways, queue = False, {self.goal: []}, [self.goal]
            for cell in queue:
                for action in range(4):
                    if (near := self.moved(cell, action)) not in self.ways:
                        self.ways[near] = [action ^ 1, *self.ways[cell]]
                        queue.append(near)
        self.start = self.cell = queue[-1]
        self.steps = 0
        return self.observe(), {}

    def moved(self, cell, action):
        near = (cell[0] + MOVES[action][0], cell[1] + MOVES[action][1])
        return near if min(near) >= 0 and max(near) < SIZE and not self.walls[near] else cell

    def potential(self):
        return 0.01 * (len(self.ways[self.start]) - len(self.ways[self.cell]))

    def step(self, action):
        before = self.potential()
        self.cell, self.steps = self.moved(self.cell, int(action)), self.steps + 1
        has_arrived, is_late = self.cell == self.goal, self.steps >= 40
        after = 0.0 if has_arrived or is_late else self.potential()
        return self.observe(), has_arrived + after - before, has_arrived, is_late, {}

    def observe(self):
        grid = self.walls.astype(numpy.int8)
        grid[self.goal], grid[self.cell] = 3, 2
        return grid

    def solution(self):
        return self.ways[self.cell]


gymnasium.register("ShapedMaze-v0", entry_point=ShapedMaze, max_episode_steps=40)
