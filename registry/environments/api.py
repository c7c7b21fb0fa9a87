from functools import partial
from pathlib import Path
from typing import Any

from django.http import FileResponse
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from registry.api.pagination import paged
from registry.api.requests import origin_of, signed_in, validated
from registry.environments.commands import install_commands
from registry.environments.models import Environment, Release
from registry.environments.search import search
from registry.environments.selectors import get_environment, get_release, releases_of, resolve
from registry.environments.services import Upload, publish_release
from registry.errors import NotFound
from registry.owners.models import Visibility


def environment_json(environment: Environment, origin: str) -> dict[str, Any]:
    latest = environment.latest
    assert latest is not None
    return {
        "ref": str(environment),
        "owner": environment.owner.name,
        "name": environment.name,
        "visibility": environment.visibility,
        "summary": environment.summary,
        "tags": environment.tags,
        "version": latest.version,
        "verdict": latest.verdict,
        "verdict_detail": latest.verdict_detail,
        "updated_at": environment.updated_at,
        "page": origin + environment.get_absolute_url(),
    }


def release_json(release: Release, origin: str) -> dict[str, Any]:
    def file(filename: str, digest: str) -> dict[str, str]:
        url = origin + release.download_path(filename)
        return {"filename": filename, "digest": digest, "url": url}

    return {
        "ref": str(release),
        "owner": release.environment.owner.name,
        "name": release.environment.name,
        "visibility": release.environment.visibility,
        "version": release.version,
        **file(release.wheel_filename, release.digest),
        "source": file(release.source_filename, release.source_id) if release.source_id else None,
        "summary": release.summary,
        "license": release.license,
        "tags": release.tags,
        "requires_python": release.requires_python,
        "dependencies": release.dependencies,
        "framework": release.framework,
        "bounds": release.bounds,
        "install": install_commands(release, origin),
        "verdict": release.verdict,
        "verdict_detail": release.verdict_detail,
        "created_at": release.created_at,
        "page": origin + release.get_absolute_url(),
    }


class UploadField(serializers.FileField):
    def to_internal_value(self, data: Any) -> Any:
        file: Any = super().to_internal_value(data)
        return Upload(Path(file.temporary_file_path()), file.name)


class PublishInput(serializers.Serializer[None]):
    wheel = UploadField(
        error_messages={"required": "Send the wheel in this form field: curl -F wheel=@FILE."}
    )
    source = UploadField(required=False)  # type: ignore[assignment]
    visibility = serializers.ChoiceField(Visibility.choices, required=False)


class ReferenceInput(serializers.Serializer[None]):
    ref = serializers.CharField()


class EnvironmentsView(APIView):
    def get(self, request: Request) -> Response:
        query = request.query_params
        found = search(request.user, query.get("q", ""), query.getlist("tag"))
        return paged(request, found, partial(environment_json, origin=origin_of(request)))


class EnvironmentView(APIView):
    def get(self, request: Request, owner: str, name: str) -> Response:
        environment = get_environment(request.user, owner, name)
        return Response(environment_json(environment, origin_of(request)))


class ReleasesView(APIView):
    def get(self, request: Request, owner: str, name: str) -> Response:
        releases = releases_of(get_environment(request.user, owner, name))
        return paged(request, releases, partial(release_json, origin=origin_of(request)))

    def post(self, request: Request, owner: str, name: str) -> Response:
        release, is_new = publish_release(
            actor=signed_in(request),
            owner=owner,
            name=name,
            **validated(PublishInput, request.data),
        )
        body = {**release_json(release, origin_of(request)), "created": is_new}
        return Response(body, status=201 if is_new else 200)


class ReleaseView(APIView):
    def get(self, request: Request, owner: str, name: str, version: str) -> Response:
        release = get_release(request.user, owner, name, version)
        return Response({**release_json(release, origin_of(request)), "readme": release.readme})


class ResolveView(APIView):
    def get(self, request: Request) -> Response:
        release = resolve(request.user, **validated(ReferenceInput, request.query_params))
        return Response(release_json(release, origin_of(request)))


class FileView(APIView):
    def get(
        self, request: Request, owner: str, name: str, version: str, filename: str
    ) -> FileResponse:
        release = get_release(request.user, owner, name, version)
        files = {release.wheel_filename: release.wheel, release.source_filename: release.source}
        blob = files.get(filename)
        if blob is None:
            raise NotFound(f"{release} has no such file: its wheel is {release.wheel_filename}.")
        return FileResponse(
            blob.open(),
            as_attachment=True,
            filename=filename,
            content_type="application/octet-stream",
        )
