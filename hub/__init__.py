"""The composition root: settings, routes, the Celery app and the `up` command."""
