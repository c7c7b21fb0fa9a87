from django.apps import AppConfig


class HubConfig(AppConfig):
    name = "hub"

    def ready(self) -> None:
        import hub.celery  # noqa: F401  (so that every process wakes workers through our broker)
