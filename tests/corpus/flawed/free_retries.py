"""A Gymnasium keypad. Flaw: wrong keys cost nothing and time is ample, so random play opens it."""

import gymnasium
import numpy


class Keypad(gymnasium.Env):
    def __init__(self):
        self.action_space = gymnasium.spaces.Discrete(6)
        self.observation_space = gymnasium.spaces.MultiDiscrete([7] + [6] * 6)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.code, self.entered = self.np_random.permutation(6).tolist(), 0
        return numpy.array([self.entered, *self.code]), {}

    def step(self, action):
        self.entered += int(action) == self.code[self.entered]
        is_open = self.entered == len(self.code)
        return numpy.array([self.entered, *self.code]), float(is_open), is_open, False, {}

    def solution(self):
        return list(self.code)


gymnasium.register("Keypad-v0", entry_point=Keypad, max_episode_steps=200)
