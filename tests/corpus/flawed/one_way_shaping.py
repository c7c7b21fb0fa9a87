"""A Gymnasium field. Flaw: nearing the goal pays and leaving is free, so pacing farms reward."""

import gymnasium
import numpy

MOVES = numpy.array([(-1, 0), (1, 0), (0, -1), (0, 1)])


class Field(gymnasium.Env):
    def __init__(self):
        self.action_space = gymnasium.spaces.Discrete(4)
        self.observation_space = gymnasium.spaces.MultiDiscrete([15] * 4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.agent = self.np_random.integers(1, 5, size=2)
        self.goal = self.np_random.integers(8, 14, size=2)
        return numpy.array([*self.agent, *self.goal]), {}

    def distance(self):
        return int(abs(self.agent - self.goal).sum())

    def step(self, action):
        before = self.distance()
        self.agent = numpy.clip(self.agent + MOVES[action], 0, 14)
        has_arrived = self.distance() == 0
        reward = has_arrived + 0.1 * max(0, before - self.distance())
        return numpy.array([*self.agent, *self.goal]), reward, has_arrived, False, {}

    def solution(self):
        down, right = (self.goal - self.agent).tolist()
        return [1] * down + [3] * right


gymnasium.register("Field-v0", entry_point=Field, max_episode_steps=100)
