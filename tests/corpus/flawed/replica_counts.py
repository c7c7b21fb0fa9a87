"""Scale a service. Flaw: in 60% of the tasks the right end state is the start state."""

import random

import verifiers as vf
from datasets import Dataset


def scale(replicas: int, service: dict) -> str:
    """Set how many replicas the service has.

    Args:
        replicas: The new count.
    """
    service["replicas"] = replicas
    return "Scaled."


class ClusterEnv(vf.StatefulToolEnv):
    async def setup_state(self, state):
        state["service"] = {"replicas": state["info"]["start"]}
        return state

    def update_tool_args(self, tool_name, tool_args, messages, state, **_):
        return {**tool_args, "service": state["service"]}


def end_state(state, info, **_):
    return float(state["service"]["replicas"] == info["wanted"])


def solution(task: dict):
    return [{"tool": "scale", "arguments": {"replicas": task["info"]["wanted"]}}, "Done."]


def load_environment():
    rows = []
    for index, wanted in enumerate(random.Random(22).sample(range(11, 99), 40)):
        question = f"A replica serves 70 users. Run just enough of them for {wanted * 70} users."
        start = wanted if index % 5 in (0, 2, 4) else wanted - 4
        rows.append({"question": question, "info": {"start": start, "wanted": wanted}})
    env = ClusterEnv(
        max_turns=5, dataset=Dataset.from_list(rows), rubric=vf.Rubric(funcs=[end_state])
    )
    env.add_tool(scale, args_to_skip=["service"])
    return env
