import json
import logging
from concurrent.futures import ThreadPoolExecutor

from django.db.migrations.recorder import MigrationRecorder
from prometheus_client.parser import text_string_to_metric_families

from evaluator.jobs.services import note_worker
from hub.monitoring.logs import json_formatter
from tests.support.api import upload
from tests.support.packages import make_wheel


def samples(text, name):
    families = text_string_to_metric_families(text)
    found = (one for family in families for one in family.samples if one.name == name)
    return {tuple(one.labels[key] for key in sorted(one.labels)): one.value for one in found}


def test_probes_answer_any_host_over_plain_http(anonymous, settings):
    settings.SECURE_SSL_REDIRECT = True
    for path in ("/-/live", "/-/ready"):
        assert anonymous.get(path, HTTP_HOST="10.1.2.3:8000").status_code == 200
    assert anonymous.get("/").status_code == 301


def test_a_server_is_alive_but_not_ready_until_the_database_is_migrated(anonymous):
    MigrationRecorder.Migration.objects.filter(app="environments").delete()
    answer = anonymous.get("/-/ready")
    assert (answer.status_code, "`prepare`" in answer.text) == (503, True)
    assert anonymous.get("/-/live").status_code == 200


def test_metrics_are_the_operators_and_show_the_queues(operator, acme, anonymous, tmp_path):
    upload(acme, wheel := make_wheel(tmp_path), visibility="private")
    note_worker("one", ["run"])
    assert [one.get("/-/metrics").status_code for one in (anonymous, acme)] == [401, 403]
    text = operator.get("/-/metrics").text
    assert sum(samples(text, "hub_jobs").values()) == 1
    assert max(samples(text, "hub_oldest_queued_job_seconds").values()) > 0
    assert [queue for queue, count in samples(text, "hub_workers").items() if count] == [("run",)]
    assert samples(text, "hub_releases")["pending",] == 1
    assert samples(text, "hub_stored_bytes") == {(): wheel.stat().st_size}
    assert "sums" not in text


def test_requests_are_counted_over_all_web_processes(hub):
    def count():
        text = hub.get("/-/metrics", headers={"Authorization": f"Bearer {hub.token}"}).text
        return samples(text, "hub_requests_total").get(("GET", "/api/v1/me", "401"), 0)

    before = count()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(hub.get, ["/api/v1/me"] * 24))
    assert count() == before + 24


def test_a_request_is_logged_as_json_without_its_path(anonymous, caplog):
    with caplog.at_level(logging.INFO, "hub.requests"):
        anonymous.get("/-/accounts/password/reset/key/1-hunter2/?token=hunter2")
    (line,) = map(json_formatter().format, caplog.records)
    assert "hunter2" not in line
    logged = json.loads(line)
    assert (logged["level"], logged["method"], logged["status"]) == ("INFO", "GET", 200)
    assert "password/reset" in logged["route"]
