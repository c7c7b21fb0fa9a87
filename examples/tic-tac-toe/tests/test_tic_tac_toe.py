import asyncio

import pytest
import verifiers as vf

from tic_tac_toe import load_environment
from tic_tac_toe.board import Board
from tic_tac_toe.game import Game, opponent_move, parse_move
from tic_tac_toe.tasks import forcing_move, make_tasks, shape

TRAIN, EVAL = make_tasks("train"), make_tasks("eval")


@pytest.fixture(scope="module")
def env():
    return load_environment()


def play(env, replies, *, question="Your move.", info=None):
    """Take the environment through an episode with scripted replies, and score it."""

    async def episode():
        state = vf.State(
            prompt=[vf.UserMessage(content=question)], completion=[], info=info, trajectory=[]
        )
        await env.setup_state(state)
        for reply in replies:
            assert not state.get("final_env_response")
            await env.env_response([vf.AssistantMessage(content=reply)], state)
        await env.rubric.score_rollout(state)
        return state

    return asyncio.run(episode())


@pytest.mark.parametrize(
    ("board", "replies", "reward"),
    [
        pytest.param("XX.OO....", ["3"], 1, id="win"),
        pytest.param("XOXXOOOX.", ["9"], 0.5, id="draw on X's move"),
        pytest.param("XOXXOO..O", ["8"], 0.5, id="draw on O's move"),
        pytest.param("XX.OO....", ["9"], 0, id="loss"),
        pytest.param("XX.OO....", ["1", None, "3 or 6"], 0, id="forfeit"),
        pytest.param("XX.OO....", ["1", "pass", "3"], 1, id="win after retries"),
    ],
)
def test_the_outcome_ends_the_episode_and_sets_the_reward(env, board, replies, reward):
    state = play(env, replies, info={"board": board})
    assert state["final_env_response"]
    assert state["reward"] == reward


def test_an_unfinished_game_earns_nothing(env):
    assert play(env, ["5"])["reward"] == 0


def test_an_illegal_move_is_counted_and_leaves_the_board_alone(env):
    state = play(env, ["1"], info={"board": "X...O...."})
    assert state["game"].board == Board("X...O....")
    assert state["metrics"]["illegal_moves"] == 1


@pytest.mark.parametrize("reply", ["5", " 5.", "Not 1 or 2: <MOVE> 5 </MOVE>"])
def test_a_reply_that_names_one_cell_is_a_move(reply):
    assert parse_move(reply) == 5


@pytest.mark.parametrize(
    "reply", [None, "", "not 5", "0", "10", "-1", "1.5", "1 2 3", "<move>1</move><move>2</move>"]
)
def test_any_other_reply_is_not_a_move(reply):
    assert parse_move(reply) is None


def test_the_opponent_wins_before_it_blocks():
    assert opponent_move(Board("XX.OO...X"), seed=0) == 6
    assert opponent_move(Board("XX..O...."), seed=0) == 3


def test_the_seed_decides_the_opponents_free_choices(env):
    def boards():
        return [play(env, ["5"], info={"seed": seed})["game"].board for seed in range(8)]

    assert boards() == boards()
    assert len(set(boards())) > 1


@pytest.mark.parametrize("info", [None, {}, {"board": None, "seed": None}])
def test_a_task_without_info_starts_from_the_board_in_its_question(env, info):
    task = EVAL[0]
    state = play(env, [], question=task["question"], info=info)
    assert state["game"].board == Board(task["info"]["board"])
    assert state["prompt"][-1].content == task["question"]


def test_a_task_with_no_board_starts_from_an_empty_one(env):
    assert play(env, [], question="2+2?")["game"].board == Board()


def test_a_board_given_only_in_info_is_shown_to_the_model(env):
    state = play(env, [], info={"board": "X...O...."})
    assert Board.find(state["prompt"][-1].content) == Board("X...O....")


@pytest.mark.parametrize("board", ["XO", 7, "XXXOO...."])
def test_a_malformed_or_finished_board_is_an_error(env, board):
    with pytest.raises(vf.Error, match="give"):
        play(env, [], info={"board": board})


def test_every_task_can_be_won_from_its_answer_but_not_at_once():
    for task in TRAIN + EVAL:
        game = Game(Board(task["info"]["board"]), task["info"]["seed"], retries=0)
        game.play(task["answer"])
        assert game.outcome is None
        while not game.outcome:
            game.play(str(forcing_move(game.board)))
        assert game.outcome == "win"


def test_splits_share_no_position_even_turned_or_mirrored():
    def shapes(tasks):
        return {shape(Board(task["info"]["board"])) for task in tasks}

    assert shape(Board("XO.......")) == shape(Board(".OX......")) == shape(Board("X..O....."))
    assert shapes(TRAIN).isdisjoint(shapes(make_tasks("eval", seed=1)))


def test_the_seed_decides_the_tasks():
    assert make_tasks("eval") == EVAL != make_tasks("eval", seed=1)


def test_negative_retries_are_refused():
    with pytest.raises(ValueError, match="0 or more"):
        load_environment(retries=-1)
