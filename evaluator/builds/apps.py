from django.apps import AppConfig


class BuildsConfig(AppConfig):
    name = "evaluator.builds"

    def ready(self) -> None:
        from evaluator.builds.services import queue_check
        from registry.environments.signals import release_published

        release_published.connect(queue_check)
