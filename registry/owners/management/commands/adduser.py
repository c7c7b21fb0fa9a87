from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from registry.owners.services import create_token, create_user
from rlhub.errors import RlhubError


class Command(BaseCommand):
    help = "Add a user and print their API token. `changepassword` lets them use the site too."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")

    def handle(self, *args: Any, name: str, **options: Any) -> None:
        try:
            user = create_user(name=name)
        except RlhubError as error:
            raise CommandError(str(error)) from None
        self.stdout.write(create_token(user=user, label="first token"))
