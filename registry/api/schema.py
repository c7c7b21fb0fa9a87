"""What the OpenAPI schema says of each route, from the serializers that the route really uses."""

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiResponse, extend_schema, inline_serializer
from rest_framework import serializers

from registry.api.authentication import TokenAuthentication
from registry.api.pagination import MAX_PAGE_SIZE, PAGE_SIZE

Shape = type[serializers.Serializer[Any]]
View = TypeVar("View", bound=Callable[..., Any])


class ErrorDetail(serializers.Serializer[None]):
    code = serializers.CharField()
    message = serializers.CharField(help_text="One line, with the cause and the fix.")


class Error(serializers.Serializer[None]):
    error = ErrorDetail()


class PageInput(serializers.Serializer[None]):
    page = serializers.IntegerField(min_value=1, default=1)
    page_size = serializers.IntegerField(min_value=1, max_value=MAX_PAGE_SIZE, default=PAGE_SIZE)


class TokenScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = TokenAuthentication
    name = "token"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


def documented(
    summary: str,
    gives: Shape | None = None,
    *,
    page_of: Shape | None = None,
    file: str = "",
    takes: Shape | None = None,
    query: Shape | None = None,
    statuses: Sequence[int] = (200,),
) -> Callable[[View], View]:
    """A route gives an object, a page of them, a file of some media type, or nothing."""
    responses: dict[Any, Any] = dict.fromkeys(statuses, _page_shape(page_of) if page_of else gives)
    if file:
        responses = {(status, file): OpenApiTypes.BINARY for status in statuses}
    responses["default"] = OpenApiResponse(Error, "A refusal. What you may not see is a 404.")
    return extend_schema(
        operation_id=re.sub(r"\W+", "_", summary.lower().replace("'", "")),
        summary=summary,
        request=takes,
        parameters=[shape for shape in (query, page_of and PageInput) if shape],
        responses=responses,
    )


@functools.cache
def _page_shape(item: Shape) -> serializers.Serializer[Any]:
    fields: dict[str, Any] = {
        "count": serializers.IntegerField(),
        "next": serializers.CharField(allow_null=True),
        "previous": serializers.CharField(allow_null=True),
        "results": item(many=True),
    }
    return inline_serializer(f"{item.__name__.removesuffix('Serializer')}Page", fields)


class KeptSchema(SchemaGenerator):
    """Made once in each process, since that is slow and anyone may ask for it."""

    def get_schema(self, request: object = None, public: bool = True) -> Any:
        return _whole_schema()


@functools.cache
def _whole_schema() -> Any:
    return SchemaGenerator().get_schema(public=True)  # type: ignore[no-untyped-call]
