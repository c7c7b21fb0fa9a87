import json
from dataclasses import asdict
from typing import Any

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from evaluator.jobs.models import Kind
from evaluator.jobs.services import progress_of
from evaluator.runs.models import Episode, Run
from evaluator.runs.selectors import commonest_errors, get_run, leaderboard
from evaluator.runs.services import start_run
from evaluator.tasksets.selectors import get_taskset
from registry.api.pagination import paged
from registry.api.parsers import JSONParser
from registry.api.requests import signed_in, validated
from registry.environments.selectors import resolve

MAX_CONCURRENCY = 32


def run_json(run: Run) -> dict[str, Any]:
    return {
        "id": run.id,
        "release": str(run.board.build.release),
        "taskset": str(run.board.taskset),
        "model": run.model,
        "base_url": run.endpoint.base_url,
        "sampling": run.sampling,
        "concurrency": run.concurrency,
        "state": run.state,
        "progress": progress_of(Kind.RUN, run.pk),
        "failure": run.failure,
        "mean": run.mean,
        "low": run.low,
        "high": run.high,
        "n": run.n,
        "errors": run.errors,
        "commonest_errors": commonest_errors(run),
        "created_at": run.created_at,
        "ended_at": run.ended_at,
    }


def episode_json(episode: Episode) -> dict[str, Any]:
    return {
        "task": episode.task,
        "rollout": episode.rollout,
        "reward": episode.reward,
        "error": episode.error,
        "metrics": episode.metrics,
        "transcript": json.loads(episode.transcript, parse_constant=str),
    }


class BoardInput(serializers.Serializer[None]):
    ref = serializers.CharField()
    taskset = serializers.CharField()


class SamplingInput(serializers.Serializer[None]):
    temperature = serializers.FloatField(min_value=0, max_value=2, required=False)
    max_tokens = serializers.IntegerField(min_value=1, max_value=10_000_000, required=False)


class RunInput(BoardInput):
    model = serializers.CharField(max_length=200)
    base_url = serializers.CharField()
    api_key = serializers.CharField(max_length=8000, allow_blank=True, default="")
    sampling = SamplingInput(default=dict)
    concurrency = serializers.IntegerField(min_value=1, max_value=MAX_CONCURRENCY, default=4)


class RunsView(APIView):
    parser_classes = [JSONParser]

    def post(self, request: Request) -> Response:
        run = start_run(actor=signed_in(request), **validated(RunInput, request.data))
        return Response(run_json(run), status=201)


class RunView(APIView):
    def get(self, request: Request, run_id: str) -> Response:
        return Response(run_json(get_run(signed_in(request), run_id)))


class EpisodesView(APIView):
    def get(self, request: Request, run_id: str) -> Response:
        episodes = get_run(signed_in(request), run_id).episodes.order_by("task", "rollout")
        return paged(request, episodes, episode_json)


class LeaderboardView(APIView):
    def get(self, request: Request) -> Response:
        board = validated(BoardInput, request.query_params)
        release = resolve(request.user, board["ref"])
        taskset = get_taskset(release.environment, board["taskset"])
        return paged(request, leaderboard(request.user, release, taskset), asdict)
