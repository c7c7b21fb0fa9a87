"""The one search, for the site, the API and the CLI."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from django.contrib.postgres.search import SearchQuery, SearchRank
from django.db.models import Case, F, Q, QuerySet, When

from registry.environments.models import SEARCH_LANGUAGE, Environment, Standing
from registry.environments.selectors import listed_environments, with_counts
from registry.environments.tags import normalise_tag
from registry.owners.models import Viewer
from rlhub.text import one_line

MAX_QUERY_CHARACTERS = 200
_BY_AUDIT = Case(
    *(When(latest__audit=one, then=place) for place, one in enumerate(Standing.values))
)
SORTS: dict[str, list[Any]] = {
    "updated": ["-updated_at"],
    "stars": ["-stars"],
    "downloads": ["-downloads"],
    "audit": [_BY_AUDIT, "latest__findings", "name"],
}


def search(
    viewer: Viewer,
    query: str = "",
    tags: Sequence[str] = (),
    *,
    owner: str = "",
    type: str = "",
    verdict: str = "",
    audit: str = "",
    framework: str = "",
    visibility: str = "",
    starred: bool = False,
    sort: str = "relevance",
) -> QuerySet[Environment]:
    found = with_counts(listed_environments(viewer), viewer)
    wanted = {
        "tags__contains": [tag for tag in map(normalise_tag, tags) if tag],
        "owner__name": owner.lower(),
        "types__contains": type and [type],
        "latest__verdict": verdict,
        "latest__audit": audit,
        "latest__framework": framework,
        "visibility": visibility,
        "is_starred": starred,
    }
    found = _matching(found.filter(**{key: value for key, value in wanted.items() if value}), query)
    return found.order_by(*SORTS[sort], "pk") if sort in SORTS else found


def _matching(found: QuerySet[Environment], query: str) -> QuerySet[Environment]:
    query = one_line(query, MAX_QUERY_CHARACTERS)
    if not query:
        return found.order_by("-updated_at", "pk")
    # Each hyphen before a word is a negation, and PostgreSQL has room for only a few in a row.
    terms = re.sub(r"-[^\w\"]*-", " ", query)
    words = SearchQuery(terms, search_type="websearch", config=SEARCH_LANGUAGE)
    # Names are not English: also match a part of one, an owner, or owner/name.
    owner, slash, name = query.lower().rpartition("/")
    by_name = Q(name__contains=re.sub(r"[-_. ]+", "-", name))
    by_name = by_name & Q(owner__name=owner) if slash else by_name | Q(owner__name=name)
    ranked = found.filter(Q(search_vector=words) | by_name)
    return ranked.alias(rank=SearchRank(F("search_vector"), words)).order_by("-rank", "name", "pk")


def commonest_tags(found: QuerySet[Environment], limit: int) -> list[tuple[str, int]]:
    counts = Counter(
        tag for tags in found.order_by().values_list("tags", flat=True) for tag in tags
    )
    return sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:limit]
