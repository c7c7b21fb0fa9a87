"""A Gymnasium bandit, whose observation never changes and whose solution is one action."""

import gymnasium

ARMS, PULLS = 4, 20


class Bandit(gymnasium.Env):
    def __init__(self):
        self.action_space = gymnasium.spaces.Discrete(ARMS)
        self.observation_space = gymnasium.spaces.Discrete(1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.best = int(self.np_random.integers(ARMS))
        return 0, {}

    def step(self, action):
        chance = 0.8 if action == self.best else 0.2
        return 0, float(self.np_random.random() < chance), False, False, {}

    def solution(self):
        return [self.best] * PULLS


gymnasium.register("Bandit-v0", entry_point=Bandit, max_episode_steps=PULLS)
