"""What the hub takes from an evaluation's description. Its other fields are dropped."""

import json
from typing import Any

from rest_framework import serializers

from evaluator.runs.serializers import SamplingInput
from hub.prime.ids import EnvironmentId
from hub.prime.models import Status
from registry.errors import Refusal
from rlhub.references import Reference
from rlhub.text import one_line


class _SkippingNulls(serializers.Serializer[None]):
    """verifiers writes null for what was not set."""

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, dict):
            data = {name: value for name, value in data.items() if value is not None}
        return super().to_internal_value(data)


class _Sampling(_SkippingNulls, SamplingInput):
    pass


class _Versions(_SkippingNulls):
    env_version = serializers.CharField(allow_blank=True, default="")


class _Metadata(_SkippingNulls):
    env_args = serializers.DictField(required=False)
    sampling_args = _Sampling(required=False)
    version_info = _Versions(required=False)


class _Environment(serializers.Serializer[None]):
    id = serializers.CharField()


class OpenInput(_SkippingNulls):
    environments = _Environment(many=True, default=list)
    model_name = serializers.CharField(max_length=200)
    metadata = _Metadata(default=dict)
    is_public = serializers.BooleanField(default=False)


class UpdateInput(_SkippingNulls):
    model_name = serializers.CharField(max_length=200, required=False)
    metadata = _Metadata(default=dict)
    status = serializers.ChoiceField([Status.FAILED, Status.CANCELLED], required=False)


def reference_in(sent: dict[str, Any]) -> Reference:
    """The pinned version, or else the one that verifiers found installed, or else the latest."""
    if len(sent["environments"]) != 1:
        raise Refusal("A score here is for one environment: use --env owner/name, not --run-id.")
    reference = EnvironmentId.parse(sent["environments"][0]["id"]).reference
    installed = sent["metadata"].get("version_info", {}).get("env_version")
    if installed and reference.selector == "latest":
        return Reference.parse(f"{reference}@{installed}")
    return reference


def settings_in(sent: dict[str, Any]) -> dict[str, Any]:
    arguments = sorted(sent["metadata"].get("env_args", {}).items())
    # An argument's text may be a key, so only numbers and booleans are shown.
    shown = [
        f"{name}={json.dumps(value) if isinstance(value, int | float) else '…'}"
        for name, value in arguments
    ]
    return {
        "model": sent["model_name"],
        "sampling": dict(sent["metadata"].get("sampling_args", {})),
        "conditions": one_line(", ".join(["sent by prime", *shown]), 300),
    }
