from django.urls import path

from registry.environments import api
from registry.owners.api import MeView

ENVIRONMENT = "environments/<owner>/<name>"
RELEASE = f"{ENVIRONMENT}/releases/<version>"

urlpatterns = [
    path("me", MeView.as_view()),
    path("resolve", api.ResolveView.as_view()),
    path("environments", api.EnvironmentsView.as_view()),
    path(ENVIRONMENT, api.EnvironmentView.as_view()),
    path(f"{ENVIRONMENT}/releases", api.ReleasesView.as_view()),
    path(RELEASE, api.ReleaseView.as_view()),
    path(f"{RELEASE}/files/<filename>", api.FileView.as_view()),
]
