"""Steer a tug to its berth. Progress is rewarded at each step."""

import gymnasium as gym
import numpy as np

MOVES = [(1, 0), (-1, 0), (0, 1), (0, -1), (0, 0)]


class Tug(gym.Env):
    def __init__(self):
        self.action_space = gym.spaces.Discrete(5)
        self.observation_space = gym.spaces.Box(0, 14, (4,), np.int64)

    def gap(self):
        return int(np.abs(self.pos - self.berth).sum())

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        while True:
            self.pos, self.berth = self.np_random.integers(15, size=(2, 2))
            if np.abs(self.pos - self.berth).min() >= 3:
                return np.concatenate([self.pos, self.berth]), {}

    def step(self, action):
        before = self.gap()
        self.pos = np.clip(self.pos + MOVES[int(action)], 0, 14)
        done = self.gap() == 0
        return (
            np.concatenate([self.pos, self.berth]),
            0.05 * (before - self.gap()) - 0.01 + 2.0 * done,
            done,
            False,
            {},
        )

    def solution(self):
        dx, dy = map(int, self.berth - self.pos)
        return [0 if dx > 0 else 1] * abs(dx) + [2 if dy > 0 else 3] * abs(dy)


gym.register("HarborTug-v0", entry_point=Tug, max_episode_steps=60)
