import gymnasium as gym
import numpy as np

M = [(1, 0), (-1, 0), (0, 1), (0, -1)]


class G(gym.Env):
    def __init__(s):
        s.action_space = gym.spaces.Discrete(4)
        s.observation_space = gym.spaces.Box(0, 9, (4,), np.int64)

    def reset(s, *, seed=None, options=None):
        super().reset(seed=seed)
        s.p = s.np_random.integers(0, 3, 2)
        s.g = s.np_random.integers(7, 10, 2)
        return np.r_[s.p, s.g], {}

    def step(s, a):
        n = np.clip(s.p + M[a], 0, 9)
        bump = (n == s.p).all()
        s.p = n
        d = bool((n == s.g).all())
        return np.r_[s.p, s.g], (10.0 if d else -1.0 if bump else -0.1), d, False, {}

    def solution(s):
        x, y = map(int, s.g - s.p)
        return [0] * x + [2] * y


gym.register("Walls-v0", entry_point=G, max_episode_steps=50)
