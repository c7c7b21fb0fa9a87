"""How an environment is played, whatever its framework."""

SINGLE_TURN, MULTI_TURN, TOOL_USE, STEPS = KINDS = (
    "single-turn",
    "multi-turn",
    "tool-use",
    "steps",
)
