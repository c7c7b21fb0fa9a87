"""Every setting is an environment variable; docs/operating.md lists them."""

from typing import Any
from urllib.parse import urlsplit

import environ

from hub.data_directory import DATABASE_NAME, DATABASE_PORT, DATABASE_USER, DataDirectory

env = environ.Env()
DATA = DataDirectory.from_environment()

SECRET_KEY = env.str("HUB_SECRET_KEY", "") or DATA.secret_key()
PUBLIC_URL = env.str("HUB_PUBLIC_URL", "").rstrip("/")
ALLOWED_ENDPOINTS = env.list("HUB_ALLOWED_ENDPOINTS", default=[])
MAX_UPLOAD_BYTES = 500 << 20

ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]", *filter(None, [urlsplit(PUBLIC_URL).hostname])]
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL] if PUBLIC_URL else []
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = PUBLIC_URL.startswith("https://")

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.postgres",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "registry.owners",
    "registry.files",
    "registry.environments",
    "evaluator.jobs",
    "evaluator.builds",
    "evaluator.tasksets",
    "evaluator.endpoints",
    "evaluator.runs",
    "frontend",
    "hub",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "frontend.middleware.content_security_policy",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
ROOT_URLCONF = "hub.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
            ]
        },
    }
]
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True
TIME_ZONE = "UTC"
USE_I18N = False

AUTH_USER_MODEL = "owners.User"
LOGIN_URL = "login"
LOGIN_REDIRECT_URL = LOGOUT_REDIRECT_URL = "/"

_database: dict[str, Any] = {
    "ENGINE": "django.db.backends.postgresql",
    "HOST": str(DATA.postgresql_sockets),
    "PORT": DATABASE_PORT,
    "USER": DATABASE_USER,
    "NAME": DATABASE_NAME,
}
if env.str("DATABASE_URL", ""):
    _database = env.db("DATABASE_URL")
DATABASES = {"default": {**_database, "CONN_MAX_AGE": 60, "CONN_HEALTH_CHECKS": True}}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

_files: dict[str, Any] = {
    "BACKEND": "registry.files.disk.DiskStorage",
    "OPTIONS": {"location": DATA.path / "files"},
}
if _bucket := env.str("HUB_S3_BUCKET", ""):
    _files = {"BACKEND": "storages.backends.s3.S3Storage", "OPTIONS": {"bucket_name": _bucket}}
STORAGES = {
    "default": _files,
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
FILE_UPLOAD_HANDLERS = ["django.core.files.uploadhandler.TemporaryFileUploadHandler"]

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["registry.api.authentication.BearerAuthentication"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "registry.api.negotiation.AlwaysJson",
    "DEFAULT_PARSER_CLASSES": ["registry.api.parsers.MultiPartParser"],
    "EXCEPTION_HANDLER": "registry.api.errors.handle_exception",
    "UNICODE_JSON": False,  # a model's reply may hold a lone surrogate, which UTF-8 cannot
}

CELERY_BROKER_URL = env.str("CELERY_BROKER_URL", "") or f"redis+socket://{DATA.broker_socket}"
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_IMPORTS = ["evaluator.tasks"]

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"django.request": {"level": "ERROR"}},
}
