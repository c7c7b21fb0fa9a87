"""Which environments a query's words match, and how well."""

import difflib
import operator
import re
import string
from dataclasses import dataclass
from functools import reduce
from typing import Any

from django.contrib.postgres.search import SearchQuery, SearchRank
from django.db.models import Case, Count, F, Func, IntegerField, Q, QuerySet, TextField, Value, When
from django.db.models.expressions import RawSQL
from django.db.models.functions import Replace

from registry.environments.models import SEARCH_LANGUAGE, Environment
from rlhub.text import one_line

MAX_QUERY_CHARACTERS = 200
MAX_WORDS = 10
MAX_CORRECTED_WORDS = 3
_WORD = re.compile(r"[^\W_]+")
_CORRECTABLE = re.compile(r"[a-z0-9]{4,24}")
_OPERATORS = re.compile(r'"|(^|\s)-|\sor\s', re.IGNORECASE)
_LONGEST_ENDING = 4
_LIKE_A_NAME = 0.8
_SHARED_STEMS = """unnest(ARRAY(
    SELECT unnest(tsvector_to_array(search_vector))
    INTERSECT SELECT unnest(tsvector_to_array(to_tsvector(%s::regconfig, %s)))
))"""

Environments = QuerySet[Environment]


@dataclass(frozen=True)
class Matches:
    environments: Environments
    """With an alias `rank`."""
    corrected: tuple[str, ...] = ()
    """Words that nothing has, for which close spellings were taken."""
    is_partial: bool = False
    """Nothing has every word, so these have at least half."""


@dataclass(frozen=True)
class _Word:
    condition: Q
    rank: Any


def matching(found: Environments, query: str) -> Matches:
    """Spellings are drawn from `found` alone, so they tell nothing of what is out of sight."""
    query = one_line(query, MAX_QUERY_CHARACTERS).lower()
    found = found.alias(joined_name=Replace("name", Value("-"), Value("")))
    if not query:
        return Matches(found.alias(rank=Value(0.0)))
    if _OPERATORS.search(query):
        return Matches(_to_the_letter(found, query))
    owner, slash, name = query.rpartition("/")
    if slash and (owned := found.filter(owner__name=owner)).exists():
        joined = "".join(_WORD.findall(name))
        named = owned.filter(joined_name__contains=joined)
        if named.exists():
            return Matches(named.alias(rank=_bonus(Q(joined_name=joined), 1)))
        return _loosely(owned, name)
    return _loosely(found, query)


def _to_the_letter(found: Environments, query: str) -> Environments:
    # Each hyphen before a word is a negation, and PostgreSQL has room for only a few in a row.
    terms = re.sub(r"-[^\w\"]*-", " ", query)
    words = SearchQuery(terms, search_type="websearch", config=SEARCH_LANGUAGE)
    return found.filter(search_vector=words).alias(rank=_rank(words))


def _loosely(found: Environments, query: str) -> Matches:
    typed = _WORD.findall(query)
    texts = list(dict.fromkeys(typed))[:MAX_WORDS]
    if not texts:
        return Matches(found.none().alias(rank=Value(0.0)))
    words, corrected = _understand(found, texts)
    # Names are not English: `human eval` is humaneval, and `agentdojo` is agent-dojo.
    in_a_name = Q(joined_name__contains="".join(typed)) | Q(owner__name=query)
    rank = _bonus(Q(joined_name="".join(typed)), 4) + _bonus(in_a_name, 0.5)
    if len(typed) > 1:
        phrase = SearchQuery(" ".join(typed), search_type="phrase", config=SEARCH_LANGUAGE)
        rank += _bonus(Q(search_vector=phrase), 0.4)
    ranked = found.alias(rank=sum((word.rank for word in words), rank))
    complete = ranked.filter(
        reduce(operator.and_, [word.condition for word in words], Q()) | in_a_name
    )
    if len(words) < 2 or complete.exists():
        return Matches(complete, corrected)
    present = reduce(operator.add, [_bonus(word.condition, 1) for word in words])
    partial = ranked.alias(present=present).filter(present__gte=len(words) / 2)
    return Matches(partial, corrected, is_partial=True)


def _understand(found: Environments, texts: list[str]) -> tuple[list[_Word], tuple[str, ...]]:
    """Each word as it is, or else its close spellings. Those such as `the` are left out."""
    words = [_word(text) for text in texts]
    sizes = (_stem_count(SearchQuery(text, config=SEARCH_LANGUAGE)) for text in texts)
    has_stems = found.values_list(*sizes).first() or [1] * len(texts)
    counts = found.aggregate(
        **{f"with{n}": Count("pk", filter=word.condition) for n, word in enumerate(words)}
    )
    kept, corrected = [], list[str]()
    for text, word, has_stem, count in zip(texts, words, has_stems, counts.values(), strict=True):
        if has_stem or not any(has_stems):
            if not count and _CORRECTABLE.fullmatch(text) and len(corrected) < MAX_CORRECTED_WORDS:
                word = _corrected(found, text)
                corrected.append(text)
            kept.append(word)
    return kept, tuple(corrected)


def _stem_count(words: SearchQuery) -> Func:
    return Func(words, function="numnode", output_field=IntegerField())


def _word(text: str) -> _Word:
    whole = SearchQuery(text, config=SEARCH_LANGUAGE)
    start = SearchQuery(f"'{text}':*", search_type="raw", config=SEARCH_LANGUAGE)
    in_a_name = Q(joined_name__contains=text) if len(text) > 2 else Q(name__regex=rf"\m{text}")
    rank = _rank(whole) + _rank(start) / 2 + _bonus(in_a_name, 0.3)
    return _Word(Q(search_vector=start) | in_a_name | Q(owner__name=text), rank)


def _corrected(found: Environments, text: str) -> _Word:
    """Words that are one slip away. With none, names that are much like it."""
    spellings = " ".join(_close_spellings(text))
    close = SearchQuery(spellings.replace(" ", "|"), search_type="raw", config=SEARCH_LANGUAGE)
    shared = RawSQL(_SHARED_STEMS, [SEARCH_LANGUAGE, spellings], TextField())
    with_close = found.filter(search_vector=close).annotate(stem=shared).order_by()
    if stems := sorted(with_close.values_list("stem", flat=True).distinct()):
        any_of = SearchQuery("|".join(stems), search_type="raw", config="simple")
        return _Word(Q(search_vector=any_of), _rank(any_of) * len(stems))
    names = {name.replace("-", "") for name in found.values_list("name", flat=True)}
    alike = Q(joined_name__in=difflib.get_close_matches(text, names, cutoff=_LIKE_A_NAME))
    return _Word(alike, _bonus(alike, 0.6))


def _close_spellings(text: str) -> list[str]:
    """A letter missed, added, mistaken or swapped; or an ending half typed, which hides a stem."""
    spellings = {text[:-cut] for cut in range(1, _LONGEST_ENDING + 1) if len(text) - cut > 4}
    for place in range(len(text) + 1):
        head, tail = text[:place], text[place:]
        spellings |= {head + tail[1:], head + tail[1::-1] + tail[2:]}
        for letter in string.ascii_lowercase:
            spellings |= {head + letter + tail, head + letter + tail[1:]}
    return sorted(spellings)


def _rank(words: SearchQuery) -> Any:
    return SearchRank(F("search_vector"), words)


def _bonus(condition: Q, points: float) -> Any:
    return Case(When(condition, then=float(points)), default=0.0)
