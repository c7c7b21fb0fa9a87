"""The MCP server. It speaks over standard input and output, so it must print nothing else."""

import json
from dataclasses import asdict

from mcp.server.fastmcp import FastMCP

from library_catalogue.catalogue import BOOKS, books_on

server = FastMCP("catalogue", log_level="WARNING")


@server.tool()
def search(subject: str) -> str:
    """List the catalogue numbers of the books on a subject."""
    return json.dumps([book.number for book in books_on(subject)])


@server.tool()
def look_up(number: int) -> str:
    """Show a book's subject, year and shelf."""
    found = [asdict(book) for book in BOOKS if book.number == number]
    return json.dumps(found[0]) if found else f"There is no book {number}."


if __name__ == "__main__":
    server.run()
