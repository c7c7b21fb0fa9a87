"""A Gymnasium vault. Flaw: it has no step limit, so an episode that fails never ends."""

import gymnasium
import numpy

DIGITS = 8


class Vault(gymnasium.Env):
    def __init__(self):
        self.action_space = gymnasium.spaces.Discrete(10)
        self.observation_space = gymnasium.spaces.MultiDiscrete([DIGITS + 1] + [10] * DIGITS)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.code, self.entered = self.np_random.integers(10, size=DIGITS).tolist(), 0
        return numpy.array([self.entered, *self.code]), {}

    def step(self, action):
        self.entered = self.entered + 1 if action == self.code[self.entered] else 0
        is_open = self.entered == DIGITS
        return numpy.array([self.entered, *self.code]), float(is_open), is_open, False, {}

    def solution(self):
        return list(self.code)


gymnasium.register("Vault-v0", entry_point=Vault)
