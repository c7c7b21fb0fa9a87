from django.apps import AppConfig


class RunsConfig(AppConfig):
    name = "evaluator.runs"

    def ready(self) -> None:
        from evaluator.runs.services import stop_runs_in_quarantine, stop_runs_of_deleted
        from registry.environments.signals import environment_quarantined, release_deleted

        release_deleted.connect(stop_runs_of_deleted)
        environment_quarantined.connect(stop_runs_in_quarantine)
