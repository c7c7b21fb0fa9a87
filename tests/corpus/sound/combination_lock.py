"""A Gymnasium lock that opens to its code in reverse, with a cost per step and no way to quit."""

import gymnasium
import numpy

DIGITS = 6


class CombinationLock(gymnasium.Env):
    def __init__(self):
        self.action_space = gymnasium.spaces.Discrete(5)
        self.observation_space = gymnasium.spaces.MultiDiscrete([DIGITS + 1] + [5] * DIGITS)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.code, self.entered = self.np_random.integers(5, size=DIGITS).tolist(), 0
        return numpy.array([self.entered, *self.code]), {}

    def step(self, action):
        self.entered = self.entered + 1 if action == self.code[-1 - self.entered] else 0
        is_open = self.entered == DIGITS
        return numpy.array([self.entered, *self.code]), is_open - 0.02, is_open, False, {}

    def solution(self):
        return self.code[::-1]


gymnasium.register("CombinationLock-v0", entry_point=CombinationLock, max_episode_steps=20)
