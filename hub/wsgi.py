import os
from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIEnvironment

from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "hub.settings")
_django = get_wsgi_application()


def application(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
    if not environ.get("REMOTE_ADDR"):  # it came from nginx, over a Unix socket
        environ["REMOTE_ADDR"] = environ.get("HTTP_X_REAL_IP", "")
    return _django(environ, start_response)
