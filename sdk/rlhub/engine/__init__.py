"""Builds a release and plays its episodes in a sandbox. The hub and `rlhub check` share it."""
