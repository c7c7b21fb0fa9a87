from collections.abc import Callable
from functools import wraps
from http import HTTPStatus
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.views.decorators.http import require_safe

from evaluator.builds.services import current_build, current_checks
from evaluator.jobs.models import Kind
from evaluator.jobs.services import progress_of
from evaluator.runs.selectors import leaderboard, scored_boards
from evaluator.tasksets.selectors import get_taskset, tasksets_of
from frontend.plots import with_interval_bars
from frontend.readme import render_readme
from registry.api.requests import origin_of
from registry.environments.commands import install_commands
from registry.environments.search import commonest_tags, search
from registry.environments.selectors import get_release, releases_of
from registry.errors import NotFound

RESULTS_PER_PAGE = 30
TAG_FILTERS = 24


def page(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    @require_safe
    @wraps(view)
    def answer(request: HttpRequest, **parts: Any) -> HttpResponse:
        try:
            return view(request, **parts)
        except NotFound as error:
            context = {"title": "Not Found", "message": str(error)}
            return render(request, "frontend/error.html", context, status=404)

    return answer


def error_page(status: int, message: str) -> HttpResponse:
    """Rendered without the request, whose session or database may be what failed."""
    context = {"title": HTTPStatus(status).phrase, "message": message}
    return HttpResponse(render_to_string("frontend/error.html", context), status=status)


@page
def environments(request: HttpRequest) -> HttpResponse:
    query, chosen = request.GET.get("q", ""), request.GET.getlist("tag")
    found = search(request.user, query, chosen)
    counts = {**dict.fromkeys(chosen, 0), **dict(commonest_tags(found, TAG_FILTERS))}
    filters = [
        {"tag": tag, "count": count, "is_on": tag in chosen, "toggled": sorted({*chosen} ^ {tag})}
        for tag, count in counts.items()
    ]
    results = Paginator(found, RESULTS_PER_PAGE).get_page(request.GET.get("page"))
    context = {"query": query, "chosen": chosen, "filters": filters, "results": results}
    return render(request, "frontend/environments.html", context)


@page
def environment(
    request: HttpRequest, owner: str, name: str, version: str = "latest"
) -> HttpResponse:
    release = get_release(request.user, owner, name, version)
    context = {
        "environment": release.environment,
        "release": release,
        "releases": releases_of(release.environment),
        "readme": render_readme(release.readme),
        "commands": install_commands(release, origin_of(request)),
        "checks": current_checks(release),
        "build": current_build(release),
        "progress": progress_of(Kind.CHECK, release.pk),
    }
    return render(request, "frontend/environment.html", context)


@page
def leaderboard_page(request: HttpRequest, owner: str, name: str) -> HttpResponse:
    release = get_release(request.user, owner, name, request.GET.get("version") or "latest")
    tasksets = list(tasksets_of(release.environment))
    context: dict[str, Any] = {
        "environment": release.environment,
        "release": release,
        "tasksets": tasksets,
    }
    if wanted := request.GET.get("taskset") or (str(tasksets[0]) if tasksets else ""):
        taskset = get_taskset(release.environment, wanted)
        context["taskset"] = taskset
        context["rows"] = with_interval_bars(leaderboard(request.user, release, taskset))
        context["other_boards"] = scored_boards(taskset).exclude(build__release=release)
    return render(request, "frontend/leaderboard.html", context)
