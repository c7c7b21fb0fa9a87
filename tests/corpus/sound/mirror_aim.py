"""A Gymnasium task with continuous actions: aim opposite a point, with credit for being near."""

import math

import gymnasium
import numpy


class MirrorAim(gymnasium.Env):
    def __init__(self):
        self.action_space = gymnasium.spaces.Box(-1, 1, (2,), numpy.float32)
        self.observation_space = gymnasium.spaces.Box(-1, 1, (2,), numpy.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        angle, radius = self.np_random.uniform(0, 2 * math.pi), self.np_random.uniform(0.4, 0.9)
        self.point = numpy.float32([radius * math.cos(angle), radius * math.sin(angle)])
        return self.point.copy(), {}

    def step(self, action):
        miss = float(numpy.linalg.norm(numpy.asarray(action) + self.point))
        return self.point.copy(), max(0.0, 1 - miss / 0.2), True, False, {}

    def solution(self):
        return [(-self.point).tolist()]


gymnasium.register("MirrorAim-v0", entry_point=MirrorAim)
