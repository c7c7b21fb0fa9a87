"""Model endpoints and their encrypted keys."""
