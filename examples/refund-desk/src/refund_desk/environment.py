"""The `verifiers` entry point."""

from typing import Any

import verifiers as vf
from datasets import Dataset

from refund_desk.shop import RULES, TOOLS, Shop, settled
from refund_desk.tasks import make_tasks


class RefundDeskEnv(vf.StatefulToolEnv):
    """Each episode has a shop of its own."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        for tool in TOOLS:
            self.add_tool(tool, args_to_skip=["shop"])

    async def setup_state(self, state: vf.State) -> vf.State:
        state["shop"] = Shop(state["info"]["orders"])
        return state

    def update_tool_args(
        self, tool_name: str, tool_args: dict, messages: vf.Messages, state: vf.State, **kwargs: Any
    ) -> dict:
        return {**tool_args, "shop": state["shop"]}


def end_state(state: vf.State) -> float:
    """What was said counts for nothing. Doing nothing leaves the ticket open, and so earns 0."""
    return float(state["shop"] == settled(state["info"]["orders"], state["info"]["order_id"]))


def solution(task: dict) -> list:
    """Turns that earn the full reward, for the hub's reward audit."""
    shop = settled(task["info"]["orders"], task["info"]["order_id"])
    refunds = [
        {"tool": "refund", "arguments": {"order_id": order_id, "cents": cents}}
        for order_id, cents in shop.refunds
    ]
    return [
        *refunds,
        {"tool": "close_ticket", "arguments": {"resolution": shop.resolution}},
        "Done.",
    ]


def load_environment(max_turns: int = 10) -> vf.Environment:
    """Build the environment.

    Args:
        max_turns: How many replies the model has, tool calls included.
    """
    return RefundDeskEnv(
        max_turns=max_turns,
        dataset=Dataset.from_list(make_tasks("train")),
        eval_dataset=Dataset.from_list(make_tasks("eval")),
        system_prompt=RULES,
        rubric=vf.Rubric(funcs=[end_state]),
    )
