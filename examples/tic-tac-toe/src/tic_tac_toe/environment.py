"""The `verifiers` entry point."""

from typing import Any

import verifiers as vf
from datasets import Dataset

from tic_tac_toe.board import Board
from tic_tac_toe.game import Game, Outcome, ask_for_move
from tic_tac_toe.tasks import forcing_move, make_tasks

SYSTEM_PROMPT = """\
You are playing tic-tac-toe as X against O. Three in a row, column or diagonal wins.
Cells are numbered 1 to 9, row by row from the top left. A free cell shows its number.
If no board is shown, it is empty. It is your move.
Each turn, reply with only the number of one free cell, or put it inside <move></move>.
Illegal moves can forfeit the game."""

REWARDS: dict[Outcome | None, float] = {"win": 1.0, "draw": 0.5}


class TicTacToeEnv(vf.MultiTurnEnv):
    """Needs no turn limit: every reply uses up a cell or a retry."""

    def __init__(self, *, retries: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.retries = retries

    async def setup_state(self, state: vf.State) -> vf.State:
        """Start the game that `info` describes, taking what it leaves out from the question."""
        info = state.get("info") or {}
        question = state["prompt"][-1]
        text = str(question.content)
        shown = Board.find(text) or Board()
        # A data set fills in None for a key that only other rows have.
        cells, seed = info.get("board"), info.get("seed")
        try:
            board = shown if cells is None else Board(cells)
            state["game"] = Game(board, text if seed is None else seed, self.retries)
        except ValueError as error:
            # A vf.Error fails this episode alone; any other exception stops the whole run.
            raise vf.Error(str(error)) from error
        if board != shown:
            question.content = f"{text}\n\n{ask_for_move(board)}"
        return state

    async def env_response(
        self, messages: vf.Messages, state: vf.State, **kwargs: Any
    ) -> vf.Messages:
        game: Game = state["game"]
        response: vf.Messages = [
            vf.UserMessage(content=game.play(self.parser.parse_answer(messages)))
        ]
        if game.outcome:
            state["final_env_response"] = response
        return response


def result(state: vf.State) -> float:
    """Pay 1 for a win and 0.5 for a draw. A game that was cut short earns nothing."""
    return REWARDS.get(state["game"].outcome, 0.0) if "game" in state else 0.0


def illegal_moves(state: vf.State) -> float:
    return float(state["game"].illegal_moves) if "game" in state else 0.0


def solution(task: dict) -> list[str]:
    """Moves that win, for the hub's reward audit."""
    game, moves = Game(Board(task["info"]["board"]), task["info"]["seed"], retries=0), []
    while not game.outcome:
        moves.append(str(forcing_move(game.board)))
        game.play(moves[-1])
    return moves


def load_environment(seed: int = 0, retries: int = 2) -> vf.Environment:
    """Build the environment.

    Args:
        seed: Decides the order of the tasks and each task's opponent seed.
        retries: How many illegal moves a game forgives. The next one forfeits it.
    """
    if retries < 0:
        raise ValueError(f"retries must be 0 or more, not {retries}.")
    return TicTacToeEnv(
        retries=retries,
        dataset=Dataset.from_list(make_tasks("train", seed=seed)),
        eval_dataset=Dataset.from_list(make_tasks("eval", seed=seed)),
        system_prompt=SYSTEM_PROMPT,
        rubric=vf.Rubric(funcs=[result, illegal_moves], weights=[1.0, 0.0]),
    )
