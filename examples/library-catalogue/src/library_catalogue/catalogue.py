"""A generated catalogue, so that no model knows it by heart."""

import itertools
import random
from dataclasses import dataclass

PLACES = ("Alpine", "Coastal", "Desert", "Forest", "Island", "Polar", "Prairie", "River", "Urban")
TOPICS = ("Birds", "Bridges", "Cooking", "Farming", "Maps", "Music", "Rocks", "Trade", "Weather")
SUBJECTS = [" ".join(words) for words in itertools.product(PLACES, TOPICS)]
BOOKS_ON_A_SUBJECT = 3


@dataclass(frozen=True)
class Book:
    number: int
    subject: str
    year: int
    shelf: str


def _make_books() -> list[Book]:
    draw = random.Random("catalogue")
    numbers = iter(draw.sample(range(1000, 10_000), len(SUBJECTS) * BOOKS_ON_A_SUBJECT))
    return [
        Book(next(numbers), subject, year, f"{draw.choice('ABCDEFGH')}{draw.randrange(10, 100)}")
        for subject in SUBJECTS
        for year in draw.sample(range(1900, 2000), BOOKS_ON_A_SUBJECT)
    ]


BOOKS = _make_books()


def books_on(subject: str) -> list[Book]:
    return [book for book in BOOKS if book.subject.lower() == subject.strip().lower()]
