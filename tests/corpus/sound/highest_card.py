"""A one-step Gymnasium task: point to the highest of four cards, so a guess wins one in four."""

import gymnasium


class HighestCard(gymnasium.Env):
    def __init__(self):
        self.action_space = gymnasium.spaces.Discrete(4)
        self.observation_space = gymnasium.spaces.MultiDiscrete([100] * 4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cards = self.np_random.choice(100, size=4, replace=False)
        return self.cards.copy(), {}

    def step(self, action):
        return self.cards.copy(), float(action == self.cards.argmax()), True, False, {}

    def solution(self):
        return [int(self.cards.argmax())]


gymnasium.register("HighestCard-v0", entry_point=HighestCard)
