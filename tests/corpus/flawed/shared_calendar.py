"""Book a room. Flaw: all episodes share one calendar, so a booking outlives its episode."""

import json
import random

import verifiers as vf
from datasets import Dataset

CALENDAR = {}


def list_bookings() -> str:
    """Show which team has each booked room."""
    return json.dumps(CALENDAR)


def book(room: int, team: str) -> str:
    """Book a room that is free.

    Args:
        room: The room's number.
        team: The team that will use it.
    """
    if room in CALENDAR:
        return "That room is taken."
    CALENDAR[room] = team
    return "Booked."


def is_booked(info, **_):
    return float(CALENDAR.get(info["room"]) == info["team"])


def solution(task: dict):
    return [{"tool": "book", "arguments": dict(task["info"])}, "It is booked."]


def load_environment():
    draw = random.Random(33)
    rows = []
    for room in draw.sample(range(100, 999), 36):
        team = draw.choice(["design", "finance", "legal", "sales", "support"])
        question = f"Book room {room} for the team called {team}."
        rows.append({"question": question, "info": {"room": room, "team": team}})
    return vf.ToolEnv(
        tools=[list_bookings, book],
        max_turns=6,
        dataset=Dataset.from_list(rows),
        rubric=vf.Rubric(funcs=[is_booked]),
    )
