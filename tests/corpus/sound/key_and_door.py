"""A Gymnasium room in which the key pays once, however often it is dropped, and the door more."""

import gymnasium
import numpy

MOVES = numpy.array([(-1, 0), (1, 0), (0, -1), (0, 1), (0, 0)])
USE = 4


def way(start, end):
    down, right = (end - start).tolist()
    return [int(down > 0)] * abs(down) + [2 + (right > 0)] * abs(right)


class KeyAndDoor(gymnasium.Env):
    def __init__(self):
        self.action_space = gymnasium.spaces.Discrete(5)
        self.observation_space = gymnasium.spaces.MultiDiscrete([9] * 6 + [2])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        while True:
            self.agent, self.key, self.door = self.np_random.integers(9, size=(3, 2))
            if min(*abs(self.agent - self.key), *abs(self.key - self.door)) >= 3:
                break
        self.has_key = self.was_paid = False
        return self.observe(), {}

    def step(self, action):
        self.agent = numpy.clip(self.agent + MOVES[action], 0, 8)
        if self.has_key:
            self.key = self.agent
        reward = 0.0
        if action == USE and (self.agent == self.key).all():
            if self.has_key and (self.agent == self.door).all():
                return self.observe(), 0.8, True, False, {}
            reward = 0.0 if self.was_paid else 0.2
            self.has_key, self.was_paid = not self.has_key, True
        return self.observe(), reward, False, False, {}

    def observe(self):
        return numpy.array([*self.agent, *self.key, *self.door, int(self.has_key)])

    def solution(self):
        return [*way(self.agent, self.key), USE, *way(self.key, self.door), USE]


gymnasium.register("KeyAndDoor-v0", entry_point=KeyAndDoor, max_episode_steps=40)
