"""Files of tasks: reading them, telling which are alike, and putting them in order."""
