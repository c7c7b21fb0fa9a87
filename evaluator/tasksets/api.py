import json
from typing import Any

from rest_framework import serializers
from rest_framework.fields import empty
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from evaluator.tasksets.models import Taskset
from evaluator.tasksets.selectors import get_taskset, require_use, tasksets_of
from evaluator.tasksets.services import push_taskset
from registry.api.pagination import paged
from registry.api.requests import signed_in, validated
from registry.environments.selectors import get_environment


def taskset_json(taskset: Taskset) -> dict[str, Any]:
    # No digest: it would let anyone confirm a guess at held-out tasks.
    return {
        "ref": str(taskset),
        "owner": taskset.owner.name,
        "name": taskset.name,
        "version": taskset.version,
        "held_out": taskset.held_out,
        "count": taskset.count,
        "created_at": taskset.created_at,
    }


class StatedBoolean(serializers.BooleanField):
    """A form that omits the field is refused; DRF would read it as false, and publish."""

    default_empty_html = empty


class TasksetInput(serializers.Serializer[None]):
    name = serializers.CharField()
    file = serializers.FileField(allow_empty_file=True)
    held_out = StatedBoolean()


class TasksInput(serializers.Serializer[None]):
    taskset = serializers.CharField()


class TasksetsView(APIView):
    def get(self, request: Request, owner: str, name: str) -> Response:
        return paged(request, tasksets_of(get_environment(request.user, owner, name)), taskset_json)

    def post(self, request: Request, owner: str, name: str) -> Response:
        actor = signed_in(request)
        environment = get_environment(actor, owner, name)
        taskset, is_new = push_taskset(
            actor=actor, environment=environment, **validated(TasksetInput, request.data)
        )
        return Response({**taskset_json(taskset), "created": is_new}, status=201 if is_new else 200)


class TasksView(APIView):
    def get(self, request: Request, owner: str, name: str) -> Response:
        environment = get_environment(request.user, owner, name)
        taskset = get_taskset(environment, validated(TasksInput, request.query_params)["taskset"])
        require_use(request.user, taskset)
        return paged(request, taskset.read_lines(), json.loads)
