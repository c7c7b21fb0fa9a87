"""A Gymnasium game of playing back a melody. Flaw: every seed gives the same melody."""

import gymnasium
import numpy

NOTES = 8


class Melody(gymnasium.Env):
    def __init__(self):
        self.action_space = gymnasium.spaces.Discrete(7)
        self.observation_space = gymnasium.spaces.MultiDiscrete([NOTES + 1] + [7] * NOTES)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=42)
        self.melody, self.played = self.np_random.integers(7, size=NOTES).tolist(), 0
        return numpy.array([self.played, *self.melody]), {}

    def step(self, action):
        is_right = int(action) == self.melody[self.played]
        self.played += is_right
        has_won = self.played == NOTES
        observation = numpy.array([self.played, *self.melody])
        return observation, float(has_won), has_won or not is_right, False, {}

    def solution(self):
        return list(self.melody)


gymnasium.register("Melody-v0", entry_point=Melody)
