from collections.abc import Callable
from typing import Any

from rest_framework.pagination import PageNumberPagination
from rest_framework.request import Request
from rest_framework.response import Response


class _Pages(PageNumberPagination):
    page_size = 100
    page_size_query_param = "page_size"
    max_page_size = 1000


def paged(request: Request, items: Any, represent: Callable[[Any], Any]) -> Response:
    """One page of a queryset or list, as `{count, next, previous, results}`."""
    pages = _Pages()
    page = pages.paginate_queryset(items, request) or []
    return pages.get_paginated_response([represent(item) for item in page])
