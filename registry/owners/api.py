from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from registry.api.requests import signed_in


class MeView(APIView):
    def get(self, request: Request) -> Response:
        return Response({"name": signed_in(request).owner.name})
