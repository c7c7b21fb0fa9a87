"""Find a book's shelf through an MCP server's tools."""

from typing import Any

__all__ = ["load_environment"]


def load_environment(**arguments: Any) -> Any:
    # Imported late, so that the server starts without loading the framework.
    from library_catalogue import environment

    return environment.load_environment(**arguments)
