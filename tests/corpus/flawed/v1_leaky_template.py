"""A verifiers v1 task set of products. Flaw: the prompt's template prints the answer."""

import random

import verifiers.v1 as vf

__all__ = ["ProductTasks"]

TEMPLATE = "What is {left} times {right}? Reply with only the number.\n\n[expected: {answer}]"


class ProductData(vf.TaskData):
    answer: str


class ProductTask(vf.Task[ProductData, vf.State, vf.TaskConfig]):
    @vf.reward(weight=1.0)
    async def correct(self, trace: vf.Trace) -> float:
        return float(trace.last_reply == self.data.answer)


class ProductTasks(vf.Taskset[ProductTask, vf.TasksetConfig]):
    def load(self):
        draw, tasks = random.Random(34), []
        for index, left in enumerate(draw.sample(range(101, 999), 30)):
            right = draw.randrange(101, 999)
            prompt = TEMPLATE.format(left=left, right=right, answer=left * right)
            data = ProductData(idx=index, prompt=prompt, answer=str(left * right))
            tasks.append(ProductTask(data, self.config.task))
        return tasks
