"""`manage.py`, and `environments-hub` once installed."""

import os
import sys

from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line
from django.db import OperationalError

from rlhub.errors import RlhubError
from rlhub.text import one_line


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "hub.settings"
    try:
        execute_from_command_line()
    except KeyboardInterrupt:
        sys.exit(130)
    except (RlhubError, ImproperlyConfigured) as error:
        sys.exit(str(error))
    except OperationalError as error:
        sys.exit(
            f"The database did not answer ({one_line(str(error), 200)}): "
            "start `up` with the same HUB_DATA_DIR, or correct DATABASE_URL."
        )


if __name__ == "__main__":
    main()
