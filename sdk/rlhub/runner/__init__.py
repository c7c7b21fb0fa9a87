"""Runs inside the sandbox, under the environment's own Python.

It is mounted by path under another package name, so it imports only the standard library,
the environment's framework, and its own modules by relative name.
"""
