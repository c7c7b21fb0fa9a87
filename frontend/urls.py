from django.contrib.auth.views import LoginView, LogoutView
from django.urls import path, register_converter
from django.urls.converters import StringConverter

from frontend import views
from registry.owners.models import RESERVED_NAMES


class OwnerConverter(StringConverter):
    def to_python(self, value: str) -> str:
        if value in (*RESERVED_NAMES, "-"):
            raise ValueError(value)
        return value


register_converter(OwnerConverter, "owner")

urlpatterns = [
    path("", views.environments, name="environments"),
    path("-/accounts/login/", LoginView.as_view(), name="login"),
    path("-/accounts/logout/", LogoutView.as_view(), name="logout"),
    path("<owner:owner>/<name>", views.environment),
    path("<owner:owner>/<name>/versions/<version>", views.environment),
    path("<owner:owner>/<name>/leaderboard", views.leaderboard_page),
]
