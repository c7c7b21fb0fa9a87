"""A Gymnasium game of naming the lowest card. Flaw: the deal ignores the seed."""

import gymnasium
import numpy


class LowestCard(gymnasium.Env):
    def __init__(self):
        self.action_space = gymnasium.spaces.Discrete(8)
        self.observation_space = gymnasium.spaces.MultiDiscrete([100] * 8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cards = numpy.random.default_rng().choice(100, size=8, replace=False)
        return self.cards.copy(), {}

    def step(self, action):
        return self.cards.copy(), float(action == self.cards.argmin()), True, False, {}

    def solution(self):
        return [int(self.cards.argmin())]


gymnasium.register("LowestCard-v0", entry_point=LowestCard)
