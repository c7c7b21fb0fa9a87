import gymnasium as gym


class B(gym.Env):
    def __init__(s):
        s.action_space = gym.spaces.Discrete(3)
        s.observation_space = gym.spaces.Discrete(1)

    def reset(s, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(s, a):
        return 0, float(s.np_random.random() < [0.2, 0.3, 0.8][a]), False, False, {}

    def solution(s):
        return [2] * 20


gym.register("Bandit-v0", entry_point=B, max_episode_steps=20)
