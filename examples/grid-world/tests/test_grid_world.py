import gymnasium
import pytest
from gymnasium.utils.env_checker import check_env

from grid_world.environment import MazeEnv


def start(seed, difficulty=2):
    env = MazeEnv(difficulty)
    return env, env.reset(seed=seed)[0]["grid"].tolist()


def test_it_keeps_gymnasiums_rules():
    env = gymnasium.make("grid_world/Maze-v0", difficulty=3).unwrapped
    check_env(env)
    assert env.size == 9


def test_a_seed_is_a_maze():
    assert start(1)[1] == start(1)[1] != start(2)[1]


@pytest.mark.parametrize("difficulty", range(1, 6))
def test_the_shortest_way_earns_1_and_only_at_its_end(difficulty):
    for seed in range(20):
        env, _ = start(seed, difficulty)
        *before, last = [env.step(action)[1:3] for action in env.solution()]
        assert (set(before), last) == ({(0, False)}, (1, True))


def test_harder_mazes_take_longer():
    lengths = [sum(start(seed, level)[0].fewest_steps for seed in range(30)) for level in (1, 3, 5)]
    assert lengths == sorted(set(lengths))


def test_going_nowhere_ends_with_nothing():
    env, _ = start(0)
    steps = [env.step(env.actions.UP) for _ in range(env.max_steps)]
    assert (sum(step[1] for step in steps), steps[-1][3]) == (0, True)
