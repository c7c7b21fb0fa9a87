from django.urls import include, path, register_converter
from django.urls.converters import StringConverter
from django.views.generic import TemplateView

from frontend import accounts, audits, leaderboards, views
from registry.owners.models import RESERVED_NAMES


class OwnerConverter(StringConverter):
    def to_python(self, value: str) -> str:
        if value in (*RESERVED_NAMES, "-"):
            raise ValueError(value)
        return value


register_converter(OwnerConverter, "owner")

urlpatterns = [
    path("", views.environments, name="environments"),
    path("-/accounts/invitation/<secret>/", accounts.invitation),
    path("-/accounts/", include("allauth.urls")),
    path("-/tokens/", accounts.tokens, name="tokens"),
    path("-/tokens/<token_id>/revoke", accounts.revoke, name="revoke-token"),
    path("-/api/", TemplateView.as_view(template_name="frontend/api.html"), name="api-reference"),
    path("<owner:owner>/<name>", views.environment),
    path("<owner:owner>/<name>/versions/<version>", views.environment),
    path("<owner:owner>/<name>/leaderboard", leaderboards.leaderboard_page),
    path("<owner:owner>/<name>/audit", audits.audit_page),
    path("<owner:owner>/<name>/badge.svg", audits.badge),
    path("<owner:owner>/<name>/star", views.star),
]
