from registry.errors import Refusal
from rlhub.text import one_line

MAX_REASON_CHARACTERS = 500


def stated_reason(text: str) -> str:
    if reason := one_line(text, MAX_REASON_CHARACTERS):
        return reason
    raise Refusal("This needs a reason, which those who ask for it are shown.")
