"""The one search, for the site, the API and the CLI."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from django.db.models import Case, Count, F, Func, QuerySet, TextField, Value, When

from registry.environments.matching import matching
from registry.environments.models import Environment, Standing
from registry.environments.selectors import listed_environments, with_counts, with_traits
from registry.environments.tags import normalise_tag
from registry.owners.models import Viewer

_BY_AUDIT = Case(
    *(When(latest__audit=one, then=place) for place, one in enumerate(Standing.values))
)
SORTS: dict[str, list[Any]] = {
    "updated": ["-updated_at"],
    "stars": ["-stars"],
    "downloads": ["-downloads"],
    "audit": [_BY_AUDIT, "latest__findings", "name"],
}
FACETS = {
    "verdict": "latest__verdict",
    "audit": "latest__audit",
    "kind": "kind",
    "type": "types",
    "difficulty": "difficulty",
    "framework": "latest__framework",
    "license": "latest__license",
}


class Search:
    def __init__(
        self,
        viewer: Viewer,
        query: str = "",
        tags: Sequence[str] = (),
        *,
        owner: str = "",
        visibility: str = "",
        starred: bool = False,
        sort: str = "relevance",
        **facets: str,
    ) -> None:
        """`facets` are by the names in FACETS. Tags narrow it one after another."""
        self.tags = list(dict.fromkeys(filter(None, map(normalise_tag, tags))))
        self.chosen = {name: value for name, value in facets.items() if value}
        self.matches = matching(listed_environments(viewer), query)
        wanted = {
            "tags__contains": self.tags,
            "owner__name": owner.lower(),
            "visibility": visibility,
            "is_starred": starred,
        }
        described = with_traits(with_counts(self.matches.environments, viewer))
        self._unfaceted = described.filter(**{key: one for key, one in wanted.items() if one})
        self._order = SORTS.get(sort) or (["-rank", "name"] if query.strip() else SORTS["updated"])

    @property
    def results(self) -> QuerySet[Environment]:
        found = self._unfaceted
        for name, value in self.chosen.items():
            found = found.filter(
                **{"types__contains": [value]} if name == "type" else {FACETS[name]: value}
            )
        return found.annotate(match=Value(self.matches.closeness)).order_by(*self._order, "pk")

    def facet_counts(self) -> dict[str, Counter[str]]:
        """How many results each value would give, in place of the one chosen for its facet."""
        counts = {name: Counter[str]() for name in FACETS}
        groups = self._unfaceted.values_list(*FACETS.values()).annotate(size=Count("pk"))
        for *cells, size in groups.order_by():
            values = {
                name: cell if isinstance(cell, list) else [cell]
                for name, cell in zip(FACETS, cells, strict=True)
            }
            unmet = {name for name, value in self.chosen.items() if value not in values[name]}
            for name in (name for name in FACETS if unmet <= {name}):
                counts[name].update({value: size for value in values[name] if value})
        return counts

    def tag_counts(self, limit: int) -> Counter[str]:
        each = Func(F("tags"), function="jsonb_array_elements_text", output_field=TextField())
        tags = self.results.annotate(tag=each).values_list("tag").annotate(size=Count("pk"))
        return Counter(dict(tags.order_by("-size", "tag")[:limit]))


def search(
    viewer: Viewer, query: str = "", tags: Sequence[str] = (), **filters: Any
) -> QuerySet[Environment]:
    return Search(viewer, query, tags, **filters).results
