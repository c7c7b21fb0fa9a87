from django.db.models import Q
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from evaluator.boards.api import csv_response
from evaluator.boards.difficulty import Difficulty
from evaluator.boards.leaderboard import leaderboard, scored_boards
from evaluator.boards.serializers import BoardSerializer
from evaluator.runs.self_reports import self_reports_of
from evaluator.tasksets.selectors import accepted_tasksets, get_taskset, may_use
from frontend.plots import histogram_bars, with_interval_bars
from frontend.views import RESULTS_PER_PAGE, heading, page


@require_safe
@page
def leaderboard_page(request: HttpRequest, owner: str, name: str) -> HttpResponse:
    """It gives its own exports too, since the API takes no browser's session."""
    context = heading(request, owner, name, request.GET.get("version", ""))
    release = context["release"]
    context["tasksets"] = tasksets = list(accepted_tasksets(release.environment))
    reports = self_reports_of(release)
    if wanted := request.GET.get("taskset") or (str(tasksets[0]) if tasksets else ""):
        taskset = get_taskset(release.environment, wanted)
        found = leaderboard(request.user, release, taskset)
        if request.GET.get("as") == "csv":
            return csv_response(found)
        if request.GET.get("as") == "json":
            return JsonResponse(BoardSerializer(found).data)
        context |= {
            "taskset": taskset,
            "leaderboard": found,
            "seats": taskset.seats.order_by("role"),
            "rows": with_interval_bars(found.rows),
            "has_passes": any(row.pass_at_k for row in found.rows),
            "has_gaps": any(row.gap for row in found.rows),
            "other_boards": scored_boards(taskset).exclude(build__release=release),
        }
        if found.rows and may_use(request.user, taskset):
            context["difficulty"] = difficulty = Difficulty(found.board)
            context["bars"] = histogram_bars(difficulty.histogram)
    shown = Q(taskset=None) | Q(taskset=context.get("taskset"))
    context["self_reports"] = reports.filter(shown)[:RESULTS_PER_PAGE]
    return render(request, "frontend/leaderboard.html", context)
