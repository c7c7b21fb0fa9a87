from typing import Any

from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from evaluator.builds.models import Build, Check
from evaluator.builds.services import current_build, current_checks, recheck
from evaluator.jobs.models import Kind
from evaluator.jobs.services import progress_of
from registry.api.requests import signed_in
from registry.environments.models import Release
from registry.environments.selectors import get_release


def report_json(release: Release) -> dict[str, Any]:
    build = current_build(release)
    return {
        "verdict": release.verdict,
        "verdict_detail": release.verdict_detail,
        "progress": progress_of(Kind.CHECK, release.pk),
        "checks": [_check_json(check) for check in current_checks(release)],
        "build": _build_json(build) if build else None,
    }


def _check_json(check: Check) -> dict[str, Any]:
    return {
        "id": check.name,
        "status": check.status,
        "summary": check.summary,
        "remedy": check.remedy,
        "log": check.log,
        "needs": check.needs,
        "figures": check.figures,
    }


def _build_json(build: Build) -> dict[str, Any]:
    wheels = build.dependencies.order_by("filename")
    return {
        "python": build.python,
        "platform": build.platform,
        "bounds": build.bounds,
        "wheels": [{"filename": one.filename, "digest": one.wheel_id} for one in wheels],
        "created_at": build.created_at,
    }


class ChecksView(APIView):
    def get(self, request: Request, owner: str, name: str, version: str) -> Response:
        return Response(report_json(get_release(request.user, owner, name, version)))

    def post(self, request: Request, owner: str, name: str, version: str) -> Response:
        actor = signed_in(request)
        release = get_release(actor, owner, name, version)
        recheck(actor=actor, release=release)
        return Response(report_json(release), status=202)
