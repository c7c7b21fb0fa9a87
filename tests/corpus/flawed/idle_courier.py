"""A Gymnasium delivery. Flaw: a bonus for saving fuel makes waiting pay more than delivering."""

import gymnasium
import numpy

MOVES = numpy.array([(0, 0), (-1, 0), (1, 0), (0, -1), (0, 1)])


class Courier(gymnasium.Env):
    def __init__(self):
        self.action_space = gymnasium.spaces.Discrete(5)
        self.observation_space = gymnasium.spaces.MultiDiscrete([15] * 4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.agent = self.np_random.integers(4, size=2)
        self.goal = self.np_random.integers(8, 14, size=2)
        return numpy.array([*self.agent, *self.goal]), {}

    def step(self, action):
        self.agent = numpy.clip(self.agent + MOVES[action], 0, 14)
        has_arrived = bool((self.agent == self.goal).all())
        reward = has_arrived + (0.03 if action == 0 else 0.0)
        return numpy.array([*self.agent, *self.goal]), reward, has_arrived, False, {}

    def solution(self):
        down, right = (self.goal - self.agent).tolist()
        return [2] * down + [4] * right


gymnasium.register("Courier-v0", entry_point=Courier, max_episode_steps=50)
