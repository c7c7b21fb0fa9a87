"""A multi-turn game: find a secret number in twelve guesses, told higher or lower."""

import random
import re

import verifiers as vf
from datasets import Dataset

SYSTEM_PROMPT = "Each turn, reply with only one guess, as <guess>number</guess>."


def guess_in(message):
    found = re.fullmatch(r"<guess>\s*(\d{1,5})\s*</guess>", (message.content or "").strip())
    return int(found[1]) if found else None


class GuessingEnv(vf.MultiTurnEnv):
    async def env_response(self, messages, state, **_):
        guess, secret = guess_in(messages[-1]), int(state["answer"])
        if guess == secret:
            state["final_env_response"] = [vf.UserMessage(content="That is it.")]
            return state["final_env_response"]
        if guess is None:
            return [vf.UserMessage(content="That is not one guess.")]
        return [vf.UserMessage(content="Higher." if guess < secret else "Lower.")]


def found_it(completion, answer, **_):
    guesses = [guess_in(message) for message in completion if message.role == "assistant"]
    return float(guesses[-1:] == [int(answer)])


def load_environment():
    draw = random.Random(12)
    rows = []
    for low in draw.sample(range(1000, 7000), 30):
        question = f"My number is between {low} and {low + 2000}. What is it?"
        rows.append({"question": question, "answer": str(low + draw.randrange(1, 2000))})
    return GuessingEnv(
        max_turns=12,
        dataset=Dataset.from_list(rows),
        system_prompt=SYSTEM_PROMPT,
        parser=vf.XMLParser(["guess"], answer_field="guess"),
        rubric=vf.Rubric(funcs=[found_it]),
    )
