from collections.abc import Callable
from functools import wraps
from http import HTTPStatus
from typing import Any

from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.views.decorators.http import require_POST, require_safe

from evaluator.builds.services import current_build, current_checks
from evaluator.jobs.models import Kind
from evaluator.jobs.services import progress_of
from frontend.readme import render_readme
from registry.api.requests import origin_of
from registry.environments.commands import install_commands
from registry.environments.search import Search
from registry.environments.selectors import (
    counted_environment,
    get_environment,
    get_release,
    releases_of,
    warnings_for,
)
from registry.environments.services import set_star
from registry.errors import Refusal
from registry.owners.models import User

RESULTS_PER_PAGE = 30
TAG_FILTERS = 24


def page(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """Shows a refusal as a page."""

    @wraps(view)
    def answer(request: HttpRequest, **parts: Any) -> HttpResponse:
        try:
            return view(request, **parts)
        except Refusal as refusal:
            context = {"title": HTTPStatus(refusal.status).phrase, "message": str(refusal)}
            return render(request, "frontend/error.html", context, status=refusal.status)

    return answer


def error_page(status: int, message: str) -> HttpResponse:
    """Rendered without the request, whose session or database may be what failed."""
    context = {"title": HTTPStatus(status).phrase, "message": message}
    return HttpResponse(render_to_string("frontend/error.html", context), status=status)


@require_safe
@page
def environments(request: HttpRequest) -> HttpResponse:
    query, chosen = request.GET.get("q", ""), request.GET.getlist("tag")
    search = Search(request.user, query, chosen)
    found = search.results
    counts = {**dict.fromkeys(chosen, 0), **search.tag_counts(TAG_FILTERS)}
    filters = [
        {"tag": tag, "count": count, "is_on": tag in chosen, "toggled": sorted({*chosen} ^ {tag})}
        for tag, count in counts.items()
    ]
    results = Paginator(found, RESULTS_PER_PAGE).get_page(request.GET.get("page"))
    context = {"query": query, "chosen": chosen, "filters": filters, "results": results}
    return render(request, "frontend/environments.html", context)


@require_safe
@page
def environment(request: HttpRequest, owner: str, name: str, version: str = "") -> HttpResponse:
    context = heading(request, owner, name, version)
    release = context["release"]
    context |= {
        "releases": releases_of(release.environment, with_deleted=True),
        "readme": render_readme(release.readme),
        "commands": install_commands(release, origin_of(request)),
        "checks": current_checks(release),
        "build": current_build(release),
        "progress": progress_of(Kind.CHECK, release.pk),
    }
    return render(request, "frontend/environment.html", context)


@require_POST
@login_required
@page
def star(request: HttpRequest, owner: str, name: str) -> HttpResponse:
    assert isinstance(request.user, User)
    found = get_environment(request.user, owner, name)
    set_star(actor=request.user, environment=found, starred="undo" not in request.POST)
    return redirect(found)


def heading(request: HttpRequest, owner: str, name: str, version: str) -> dict[str, Any]:
    """With no version, the release that is listed, even if every one is yanked."""
    found = counted_environment(request.user, get_environment(request.user, owner, name))
    assert found.latest is not None
    release = get_release(request.user, owner, name, version or found.latest.version)
    return {
        "environment": found,
        "release": release,
        "warnings": warnings_for(request.user, release),
    }
