from collections.abc import Iterable

from rlhub.text import one_line

MAX_TAGS = 30
MAX_TAG_CHARACTERS = 50


def normalise_tag(text: str) -> str:
    return one_line(text, MAX_TAG_CHARACTERS).lower().replace(" ", "-")


def normalise_tags(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(normalise_tag, texts))))[:MAX_TAGS]
