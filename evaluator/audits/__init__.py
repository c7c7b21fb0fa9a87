"""Each passing build's reward audit, and what its author says of the findings."""
