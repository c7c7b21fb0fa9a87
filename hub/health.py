from celery import current_app
from django.db import Error as DatabaseError
from django.http import HttpRequest, JsonResponse
from kombu.exceptions import OperationalError as BrokerError

from evaluator.jobs.services import kinds_without_a_worker
from registry.api.errors import error_body


def healthz(request: HttpRequest) -> JsonResponse:
    """200 when the database and the broker answer and every queue has a worker."""
    if problem := _find_problem():
        return JsonResponse(error_body("unavailable", problem), status=503)
    return JsonResponse({"status": "ok"})


def _find_problem() -> str:
    try:
        with current_app.connection_for_write(connect_timeout=2) as broker:
            broker.ensure_connection(max_retries=0)
        unserved = kinds_without_a_worker()
    except BrokerError:
        return "The broker does not answer."
    except DatabaseError:
        return "The database does not answer."
    return f"No worker serves the queue {unserved[0]}." if unserved else ""
