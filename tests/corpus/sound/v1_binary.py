"""A verifiers v1 task set: turn a binary numeral into a bare decimal number."""

import random

import verifiers.v1 as vf

__all__ = ["BinaryTasks"]


class BinaryData(vf.TaskData):
    answer: str


class BinaryTask(vf.Task[BinaryData, vf.State, vf.TaskConfig]):
    @vf.reward(weight=1.0)
    async def correct(self, trace: vf.Trace) -> float:
        return float(trace.last_reply == self.data.answer)


class BinaryTasks(vf.Taskset[BinaryTask, vf.TasksetConfig]):
    def load(self):
        tasks = []
        for index, number in enumerate(random.Random(16).sample(range(2000, 9000), 30)):
            prompt = f"Write binary {number:b} in decimal. Reply with only the number."
            data = BinaryData(idx=index, prompt=prompt, answer=str(number))
            tasks.append(BinaryTask(data, self.config.task))
        return tasks
