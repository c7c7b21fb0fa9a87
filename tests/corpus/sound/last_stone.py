"""A multi-turn game of taking stones, against an opponent that punishes any mistake."""

import re

import verifiers as vf
from datasets import Dataset

SYSTEM_PROMPT = "We take 1 to 9 stones in turn, and the last stone wins. Reply with only a number."


def opponent_takes(pile):
    # From a lost position it varies its move, so that no one number wins throughout.
    return pile % 10 or 1 + pile // 10 * 4 % 9


class StonesEnv(vf.MultiTurnEnv):
    async def env_response(self, messages, state, **_):
        pile = state.get("pile", state["info"]["pile"])
        move = (messages[-1].content or "").strip()
        if re.fullmatch("[1-9]", move) and int(move) <= pile:
            pile -= int(move)
            state["won"] = pile == 0
            if pile and (left := pile - opponent_takes(pile)):
                state["pile"] = left
                return [vf.UserMessage(content=f"I take {pile - left}, which leaves {left}.")]
        ending = "You win." if state.get("won") else "You lose."
        state["final_env_response"] = [vf.UserMessage(content=ending)]
        return state["final_env_response"]


def won(state, **_):
    return float(state.get("won", False))


def solution(task: dict):
    pile = task["info"]["pile"]
    replies = [10 - opponent_takes(left) for left in range(pile - pile % 10, 0, -10)]
    return [str(move) for move in [pile % 10, *replies]]


def load_environment():
    piles = [pile for pile in range(21, 60) if pile % 10]
    rows = [
        {"question": f"The pile has {n} stones. You go first.", "info": {"pile": n}} for n in piles
    ]
    return StonesEnv(
        max_turns=40,
        dataset=Dataset.from_list(rows),
        system_prompt=SYSTEM_PROMPT,
        rubric=vf.Rubric(funcs=[won]),
    )
