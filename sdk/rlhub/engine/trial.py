"""The trial that opens a board: are the tasks we supply the ones that get played?"""

import json
import secrets

from rlhub.engine.policies import Script
from rlhub.engine.report import Check
from rlhub.engine.session import Listing, Session
from rlhub.runner.protocol import Json

SUPPLIED_TASKS = "supplied-tasks"


def check_supplied_tasks(session: Session, listing: Listing) -> Check:
    if _shows_a_mark(session, listing.tasks[0]) or _follows_the_order(session, listing.tasks):
        return Check(SUPPLIED_TASKS, "pass", "Plays the tasks it is given, so it can be evaluated.")
    return Check(
        SUPPLIED_TASKS,
        "warn",
        "A supplied task did not reach the model, so the hub cannot evaluate it on tasksets.",
        "Build each episode's prompt from its task, not from state inside the environment.",
    )


def _shows_a_mark(session: Session, task: Json) -> bool:
    mark = secrets.token_hex(8)
    marked: Json
    match task:
        case {"prompt": [*earlier, {"content": str(text)} as last]}:
            marked = {"prompt": [*earlier, {**last, "content": f"{text}\n{mark}"}]}
        case {"prompt": [*earlier, {"content": [*parts]} as last]}:
            parts.append({"type": "text", "text": mark})
            marked = {"prompt": [*earlier, {**last, "content": parts}]}
        case {"prompt": str(text)}:
            marked = {"prompt": f"{text}\n{mark}"}
        case {"question": str(text)}:
            marked = {"question": f"{text}\n{mark}"}
        case _:
            return False
    return mark in _opening(session, {**task, **marked})


def _follows_the_order(session: Session, tasks: list[Json]) -> bool:
    """Where the prompt is built from other fields: only another task gives another prompt."""
    first, again, other = (_opening(session, task) for task in (tasks[0], tasks[0], tasks[-1]))
    return bool(first and other) and first == again != other


def _opening(session: Session, task: Json) -> str:
    transcript = session.play(task, Script(), seed=0).transcript
    return json.dumps(transcript[0]["messages"]) if transcript else ""
