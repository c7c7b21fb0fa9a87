from django.urls import include, path

from hub import errors
from hub.health import healthz

urlpatterns = [
    path("healthz", healthz),
    path("api/v1/", include("registry.urls")),
    path("api/v1/", include("evaluator.urls")),
    path("", include("frontend.urls")),
]

handler400 = errors.bad_request
handler404 = errors.not_found
handler500 = errors.server_error
