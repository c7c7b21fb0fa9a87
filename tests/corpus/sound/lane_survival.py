"""A Gymnasium survival task that rightly pays per step: take the open lane, with three lives."""

import gymnasium
import numpy

STEPS, SIGHT = 60, 10


class LaneSurvival(gymnasium.Env):
    def __init__(self):
        self.action_space = gymnasium.spaces.Discrete(3)
        self.observation_space = gymnasium.spaces.MultiDiscrete([4] + [3] * SIGHT)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.open_lanes = self.np_random.integers(3, size=STEPS + SIGHT).tolist()
        self.steps, self.lives = 0, 3
        return self.observe(), {}

    def step(self, action):
        self.lives -= int(action) != self.open_lanes[self.steps]
        self.steps += 1
        return self.observe(), float(self.lives > 0), self.lives == 0, False, {}

    def observe(self):
        return numpy.array([self.lives, *self.open_lanes[self.steps : self.steps + SIGHT]])

    def solution(self):
        return self.open_lanes[:STEPS]


gymnasium.register("LaneSurvival-v0", entry_point=LaneSurvival, max_episode_steps=STEPS)
