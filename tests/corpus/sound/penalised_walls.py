"""A Gymnasium room in which walls hurt, so that random play is far better than the worst script."""

import gymnasium
import numpy

MOVES = numpy.array([(1, 0), (-1, 0), (0, 1), (0, -1)])
SIZE = 8


class Room(gymnasium.Env):
    def __init__(self):
        self.action_space = gymnasium.spaces.Discrete(4)
        self.observation_space = gymnasium.spaces.MultiDiscrete([SIZE] * 4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.agent = self.np_random.integers(3, size=2)
        self.goal = self.np_random.integers(5, SIZE, size=2)
        return numpy.array([*self.agent, *self.goal]), {}

    def step(self, action):
        wanted = self.agent + MOVES[action]
        self.agent = numpy.clip(wanted, 0, SIZE - 1)
        has_arrived = bool((self.agent == self.goal).all())
        reward = 10.0 if has_arrived else -0.1 if (wanted == self.agent).all() else -1.0
        return numpy.array([*self.agent, *self.goal]), reward, has_arrived, False, {}

    def solution(self):
        down, right = (self.goal - self.agent).tolist()
        return [0] * down + [2] * right


gymnasium.register("Room-v0", entry_point=Room, max_episode_steps=50)
