import json
import math
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from evaluator.jobs.models import Kind
from evaluator.jobs.services import progress_of
from evaluator.runs.models import Episode, Run, RunState
from evaluator.runs.selectors import commonest_errors, get_run, leaderboard
from evaluator.runs.self_reports import report_score, self_reports_of
from evaluator.runs.services import start_run
from evaluator.tasksets.importing import MAX_TASKS
from evaluator.tasksets.selectors import get_taskset
from registry.api.pagination import paged
from registry.api.parsers import JSONParser
from registry.api.requests import signed_in, validated
from registry.api.schema import documented
from registry.api.uploads import UploadView
from registry.environments.selectors import get_release, resolve
from rlhub.packages.settings import MAX_REWARD

MAX_CONCURRENCY = 32


class ErrorCountSerializer(serializers.Serializer[None]):
    error = serializers.CharField()
    count = serializers.IntegerField()


class ScoreSerializer(serializers.Serializer[Any]):
    mean = serializers.FloatField(allow_null=True)
    low = serializers.FloatField(allow_null=True)
    high = serializers.FloatField(allow_null=True)
    n = serializers.IntegerField(allow_null=True)
    errors = serializers.IntegerField(allow_null=True)  # type: ignore[assignment]
    ended_at = serializers.DateTimeField(allow_null=True)


class RunSerializer(ScoreSerializer):
    id = serializers.UUIDField()
    release = serializers.CharField(source="board.build.release")
    taskset = serializers.CharField(source="board.taskset")
    model = serializers.CharField()
    base_url = serializers.CharField(source="endpoint.base_url")
    sampling = serializers.DictField()
    concurrency = serializers.IntegerField()
    state = serializers.ChoiceField(RunState.choices)
    progress = serializers.SerializerMethodField()
    failure = serializers.CharField()
    commonest_errors = serializers.SerializerMethodField()
    created_at = serializers.DateTimeField()

    def get_progress(self, run: Run) -> str:
        return progress_of(Kind.RUN, run.pk)

    @extend_schema_field(ErrorCountSerializer(many=True))
    def get_commonest_errors(self, run: Run) -> list[dict[str, Any]]:
        return commonest_errors(run)


class RowSerializer(ScoreSerializer):
    rank = serializers.IntegerField()
    model = serializers.CharField()
    submitter = serializers.CharField()
    tries = serializers.IntegerField()


class SelfReportSerializer(ScoreSerializer):
    model = serializers.CharField()
    submitter = serializers.CharField()
    taskset = serializers.CharField(allow_null=True, help_text="Null for the release's own tasks.")
    sampling = serializers.DictField()
    conditions = serializers.CharField()


class EpisodeSerializer(serializers.Serializer[Episode]):
    task = serializers.IntegerField()
    rollout = serializers.IntegerField()
    reward = serializers.FloatField()
    error = serializers.CharField()
    metrics = serializers.DictField()
    transcript = serializers.SerializerMethodField()
    role_calls = serializers.SerializerMethodField()

    def get_role_calls(self, episode: Episode) -> list[dict[str, Any]]:
        return list(json.loads(episode.role_calls, parse_constant=str))

    def get_transcript(self, episode: Episode) -> list[dict[str, Any]]:
        return list(json.loads(episode.transcript, parse_constant=str))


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


class SelfReportInput(serializers.Serializer[None]):
    model = serializers.CharField(max_length=200)
    rewards = serializers.ListField(
        child=serializers.FloatField(min_value=-MAX_REWARD, max_value=MAX_REWARD, allow_null=True),
        allow_empty=False,
        max_length=MAX_TASKS,
        help_text="One for each episode; null for one that ended in an error.",
    )
    taskset = serializers.CharField(allow_blank=True, default="")
    sampling = SamplingInput(default=dict)
    conditions = serializers.CharField(max_length=300, allow_blank=True, default="")

    def validate_rewards(self, rewards: list[float | None]) -> list[float | None]:
        if any(reward is not None and math.isnan(reward) for reward in rewards):
            raise serializers.ValidationError("Send null for a reward that is not a number.")
        return rewards


class RunsView(APIView):
    @documented("Start a run", RunSerializer, takes=RunInput, statuses=[201])
    def post(self, request: Request) -> Response:
        run = start_run(actor=signed_in(request), **validated(RunInput, request.data))
        return Response(RunSerializer(run).data, status=201)


class RunView(APIView):
    @documented("Read a run", RunSerializer)
    def get(self, request: Request, run_id: str) -> Response:
        return Response(RunSerializer(get_run(signed_in(request), run_id)).data)


class EpisodesView(APIView):
    @documented("List a run's episodes", page_of=EpisodeSerializer)
    def get(self, request: Request, run_id: str) -> Response:
        episodes = get_run(signed_in(request), run_id).episodes.order_by("task", "rollout")
        return paged(request, episodes, EpisodeSerializer)


class LeaderboardView(APIView):
    @documented("Read a leaderboard", page_of=RowSerializer, query=BoardInput)
    def get(self, request: Request) -> Response:
        board = validated(BoardInput, request.query_params)
        release = resolve(request.user, board["ref"])
        taskset = get_taskset(release.environment, board["taskset"])
        return paged(request, leaderboard(request.user, release, taskset), RowSerializer)


class SelfReportsView(UploadView):
    parser_classes = [JSONParser]

    @documented("List self-reported scores", page_of=SelfReportSerializer)
    def get(self, request: Request, owner: str, name: str, version: str) -> Response:
        release = get_release(request.user, owner, name, version)
        return paged(request, self_reports_of(release), SelfReportSerializer)

    @documented("Report a score", SelfReportSerializer, takes=SelfReportInput, statuses=[201])
    def post(self, request: Request, owner: str, name: str, version: str) -> Response:
        release = get_release(actor := signed_in(request), owner, name, version)
        fields = validated(SelfReportInput, request.data)
        stored = report_score(actor=actor, release=release, **fields)
        return Response(SelfReportSerializer(stored).data, status=201)
