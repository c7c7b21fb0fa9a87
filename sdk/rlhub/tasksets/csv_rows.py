"""A table with a header row, as spreadsheets save it."""

import csv
import itertools
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import Any

from rlhub.tasksets.rows import (
    MAX_TASK_BYTES,
    BadTask,
    InvalidTasks,
    Rows,
    at,
    without_repeats,
)

SEPARATORS = ",;\t|"
HEADER_WITHIN = 50


def csv_rows(lines: Iterator[str], names: Collection[str], *, is_named: bool) -> Rows:
    """The header is the first row with one of `names`, or unless `is_named`, with two cells."""
    csv.field_size_limit(MAX_TASK_BYTES)
    top = list(itertools.islice(lines, HEADER_WITHIN))
    skipped, separator = _find_header(top, names, is_named)
    header = _cells(top[skipped], separator)
    is_padded = f"{separator} " in top[skipped] and separator != "\t"
    rest = itertools.chain(top[skipped + 1 :], lines)
    for number, cells in _records(rest, separator, is_padded, skipped + 2):
        if any(map(str.strip, cells)) and [cell.strip() for cell in cells] != header:
            with at(place := f"Line {number}"):
                row = _by_name(header, cells)
            yield place, row


def _find_header(top: list[str], names: Collection[str], is_named: bool) -> tuple[int, str]:
    def width(line: str, separator: str) -> int:
        return sum(map(bool, _cells(line, separator)))

    rows = [
        (index, line, max(SEPARATORS, key=lambda separator: width(line, separator)))
        for index, line in enumerate(top)
    ]
    wide = [row for row in rows if width(*row[1:]) > 1]
    # A title may be one word, and that word a column's name, so wider rows come first.
    for index, line, separator in [*wide, *rows]:
        if any(cell.lower() in names for cell in _cells(line, separator)):
            return index, separator
    if wide and not is_named:
        return wide[0][0], wide[0][2]
    raise InvalidTasks(
        f"Line 1 starts no table with a column {' or '.join(map(repr, names))}: add a header "
        f"row, or name the column with --column {next(iter(names))}=NAME. Nothing was stored."
    )


def _cells(line: str, separator: str) -> list[str]:
    with suppress(csv.Error):
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        return [cell.strip() for cell in cells]
    return []


def _records(
    lines: Iterable[str], separator: str, is_padded: bool, first: int
) -> Iterator[tuple[int, list[str]]]:
    """Each with the line that it starts on."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=is_padded, strict=True)
    while True:
        number = first + reader.line_num
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            raise InvalidTasks(
                f"Line {number} starts a row that is not CSV ({error}): put quotes round a cell "
                "that holds a separator, and double each quote in it. Nothing was stored."
            ) from None
        yield number, cells


def _by_name(header: list[str], cells: list[str]) -> dict[str, Any]:
    """A first column with no name is a data frame's index."""
    pairs = list(itertools.zip_longest(header, cells))
    if any(name and cell is None for name, cell in pairs):
        raise BadTask("has fewer cells than the header: add the missing ones, or remove the line")
    if any(not name and (cell or "").strip() for name, cell in pairs[1:]):
        raise BadTask(
            "has a cell that the header does not name: name its column, or put quotes round "
            "text that holds the separator"
        )
    return without_repeats([(name, cell) for name, cell in pairs if name])
