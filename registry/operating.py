"""What the operator's admin pages share. They change things through services, never by hand."""

from collections.abc import Callable, Iterable
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.helpers import ActionForm
from django.http import HttpRequest

from registry.owners.models import User
from rlhub.errors import RlhubError


class ReasonForm(ActionForm):
    reason = forms.CharField(required=False)


class ReadOnlyAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class EditingAdmin(ReadOnlyAdmin):
    """Saves only the fields that were edited, since others may have moved meanwhile."""

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return operator_of(request).is_operator

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        obj.save(update_fields=form.changed_data)


def operator_of(request: HttpRequest) -> User:
    assert isinstance(request.user, User)
    return request.user


def apply_to_each(
    request: HttpRequest, chosen: Iterable[Any], act: Callable[[Any], object], outcome: str
) -> None:
    for one in chosen:
        try:
            act(one)
        except RlhubError as refusal:
            messages.error(request, str(refusal))
        else:
            messages.success(request, f"{one} is {outcome}.")
