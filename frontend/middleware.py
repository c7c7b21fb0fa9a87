from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponse

View = Callable[[HttpRequest], HttpResponse]

_POLICY = {
    "default-src": "'none'",
    "style-src": "'self'",
    "img-src": "'self'",
    "form-action": "'self'",
    "base-uri": "'none'",
    "frame-ancestors": "'none'",
}
_OWN_SCRIPTS = {"script-src": "'self'", "connect-src": "'self'", "img-src": "'self' data:"}


def content_security_policy(get_response: View) -> View:
    """Nothing loads from another host, and no script runs where users' markup is shown."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        rules = (f"{name} {sources}" for name, sources in _policy_for(request.path).items())
        response["Content-Security-Policy"] = "; ".join(rules)
        return response

    return middleware


def _policy_for(path: str) -> dict[str, str]:
    if path.startswith(("/-/admin/", "/-/api/")):
        return _POLICY | _OWN_SCRIPTS
    if settings.OIDC_URL and path.startswith("/-/accounts/"):
        # A browser applies this to the redirects that follow a form, and those may pass many hosts.
        return _POLICY | {"form-action": "*"}
    return _POLICY
