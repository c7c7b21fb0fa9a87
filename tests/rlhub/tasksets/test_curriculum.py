import json

from rlhub import Curriculum

STAGES = [[{"level": level, "n": n} for n in range(5)] for level in range(3)]


def train(curriculum, steps, skill):
    drawn = []
    for _ in range(steps):
        drawn.append(task := curriculum.sample())
        curriculum.record(task, task["level"] < skill)
    return drawn


def test_it_moves_up_only_as_far_as_the_policy_succeeds():
    curriculum = Curriculum(STAGES, window=10, review=0.8)
    for skill, stage in [(0, 0), (1, 1), (3, 2)]:
        levels = {task["level"] for task in train(curriculum, 500, skill)}
        assert (curriculum.stage, levels) == (stage, set(range(stage + 1)))


def test_it_goes_on_from_a_checkpoint_as_it_would_have():
    first, second = Curriculum(STAGES, window=10), Curriculum(STAGES, window=10, seed=9)
    train(first, 15, skill=3)
    second.load_state_dict(json.loads(json.dumps(first.state_dict())))
    assert train(second, 30, skill=3) == train(first, 30, skill=3)
