"""A verifiers v1 task set: list five running totals, with credit for each one in its place."""

import itertools
import random
import re

import verifiers.v1 as vf

__all__ = ["TotalsTasks"]


class TotalsData(vf.TaskData):
    totals: list[int]


class TotalsTask(vf.Task[TotalsData, vf.State, vf.TaskConfig]):
    @vf.reward(weight=1.0)
    async def share_right(self, trace: vf.Trace) -> float:
        if not re.fullmatch(r"\d{1,9}(, ?\d{1,9}){4}", trace.last_reply):
            return 0.0
        pairs = zip(trace.last_reply.split(","), self.data.totals, strict=True)
        return sum(int(given) == total for given, total in pairs) / 5


class TotalsTasks(vf.Taskset[TotalsTask, vf.TasksetConfig]):
    def load(self):
        draw, tasks = random.Random(17), []
        for index in range(30):
            start, amounts = draw.randrange(1000, 8000), draw.sample(range(100, 400), 5)
            prompt = (
                f"Start at {start} and add each of {amounts} in turn. "
                "Reply with only the five totals, separated by commas."
            )
            totals = [start + added for added in itertools.accumulate(amounts)]
            data = TotalsData(idx=index, prompt=prompt, totals=totals)
            tasks.append(TotalsTask(data, self.config.task))
        return tasks


def solution(task: dict):
    return ", ".join(map(str, task["totals"]))
