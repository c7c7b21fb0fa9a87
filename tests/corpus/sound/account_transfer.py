"""A stateful tool task: even out two accounts, graded on each episode's own end state."""

import random

import verifiers as vf
from datasets import Dataset


def transfer(source: str, target: str, amount: int, balances: dict) -> str:
    """Move money from one account to another.

    Args:
        source: The account that pays.
        target: The account that is paid.
        amount: How much to move.
    """
    if not {source, target} <= set(balances) or not 0 < amount <= balances[source]:
        return "Refused."
    balances[source] -= amount
    balances[target] += amount
    return f"The balances are now {balances}."


class BankEnv(vf.StatefulToolEnv):
    async def setup_state(self, state):
        state["balances"] = dict(state["info"])
        return state

    def update_tool_args(self, tool_name, tool_args, messages, state, **_):
        return {**tool_args, "balances": state["balances"]}


def is_even(state, **_):
    return float(state["balances"]["checking"] == state["balances"]["savings"])


def solution(task: dict):
    amount = (task["info"]["checking"] - task["info"]["savings"]) // 2
    arguments = {"source": "checking", "target": "savings", "amount": amount}
    return [{"tool": "transfer", "arguments": arguments}, "They are even."]


def load_environment():
    draw = random.Random(13)
    rows = []
    for savings in draw.sample(range(1000, 5000), 36):
        checking = savings + 2 * draw.randrange(101, 499)
        question = f"I have {checking} in checking and {savings} in savings. Make them equal."
        rows.append({"question": question, "info": {"checking": checking, "savings": savings}})
    env = BankEnv(max_turns=6, dataset=Dataset.from_list(rows), rubric=vf.Rubric(funcs=[is_even]))
    env.add_tool(transfer, args_to_skip=["balances"])
    return env
