"""Refusals that have an HTTP status of their own. Any other RlhubError is a 400."""

from rlhub.errors import RlhubError


class Refusal(RlhubError):
    status = 400


class NotFound(Refusal):
    """Also the answer for what the caller may not see."""

    status, code = 404, "not_found"


class Forbidden(Refusal):
    status, code = 403, "forbidden"


class Conflict(Refusal):
    status, code = 409, "conflict"


class TooLarge(Refusal):
    status, code = 413, "too_large"


class Gone(Refusal):
    status, code = 410, "deleted"


class Quarantined(Forbidden):
    code = "quarantined"


class OverQuota(Forbidden):
    code = "over_quota"
