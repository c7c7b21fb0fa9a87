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
from registry.api.schema import documented
from registry.api.uploads import UploadView
from registry.environments.selectors import get_environment
from registry.owners.models import Scope
from registry.owners.permissions import require


class TasksetSerializer(serializers.Serializer[Taskset]):
    # No digest: it would let anyone confirm a guess at held-out tasks.
    ref = serializers.CharField(source="*")
    owner = serializers.CharField()
    name = serializers.CharField()
    version = serializers.IntegerField()
    held_out = serializers.BooleanField()
    count = serializers.IntegerField()
    created_at = serializers.DateTimeField()


class PushedTasksetSerializer(TasksetSerializer):
    created = serializers.SerializerMethodField()

    def get_created(self, taskset: Taskset) -> bool:
        return bool(self.context["created"])


class TaskSerializer(serializers.Serializer[bytes]):
    """A JSON object, as it was pushed."""

    question = serializers.JSONField(required=False)
    answer = serializers.JSONField(required=False)

    def to_representation(self, instance: bytes) -> Any:
        return json.loads(instance)


class StatedBoolean(serializers.BooleanField):
    """A form that omits the field is refused; DRF would read it as false, and publish."""

    default_empty_html = empty


class TasksetInput(serializers.Serializer[None]):
    name = serializers.CharField()
    file = serializers.FileField(allow_empty_file=True)
    held_out = StatedBoolean()


class TasksInput(serializers.Serializer[None]):
    taskset = serializers.CharField()


class TasksetsView(UploadView):
    @documented("List an environment's tasksets", page_of=TasksetSerializer)
    def get(self, request: Request, owner: str, name: str) -> Response:
        tasksets = tasksets_of(get_environment(request.user, owner, name))
        return paged(request, tasksets, TasksetSerializer)

    @documented("Push a taskset", PushedTasksetSerializer, takes=TasksetInput, statuses=[201, 200])
    def post(self, request: Request, owner: str, name: str) -> Response:
        environment = get_environment(actor := signed_in(request), owner, name)
        require(actor, Scope.EVALUATE, environment.owner.name, environment.name)  # before the body
        taskset, is_new = push_taskset(
            actor=actor, environment=environment, **validated(TasksetInput, request.data)
        )
        body = PushedTasksetSerializer(taskset, context={"created": is_new})
        return Response(body.data, status=201 if is_new else 200)


class TasksView(APIView):
    @documented("Read a taskset's tasks", page_of=TaskSerializer, query=TasksInput)
    def get(self, request: Request, owner: str, name: str) -> Response:
        environment = get_environment(request.user, owner, name)
        taskset = get_taskset(environment, validated(TasksInput, request.query_params)["taskset"])
        require_use(request.user, taskset)
        return paged(request, taskset.read_lines(), TaskSerializer)
