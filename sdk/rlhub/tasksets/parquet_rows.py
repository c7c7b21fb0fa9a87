"""Parquet, read a few rows at a time, since a small file can unpack to a very large one."""

import datetime
import decimal
from typing import IO, Any

from rlhub.tasksets.rows import MAX_FILE_BYTES, MAX_TASKS, InvalidTasks, Rows, TooManyTasks

MAGIC = b"PAR1"
MAX_VALUES = 10_000_000
ROWS_AT_ONCE = 16


def parquet_rows(stream: IO[bytes]) -> Rows:
    try:
        import pyarrow.parquet
    except ImportError:
        raise InvalidTasks("Reading Parquet here needs pyarrow: pip install pyarrow.") from None
    try:
        file = pyarrow.parquet.ParquetFile(stream)
        _limit_size(file.metadata)
        batches = file.iter_batches(ROWS_AT_ONCE, use_threads=False)
        rows = (row for batch in batches for row in batch.to_pylist(maps_as_pydicts="strict"))
        for number, row in enumerate(rows, start=1):
            row.pop("__index_level_0__", None)
            yield f"Row {number}", _plain(row)
    except (pyarrow.ArrowException, OSError, ValueError, KeyError, OverflowError, RecursionError):
        raise InvalidTasks("The file cannot be read as Parquet: save it again.") from None


def _limit_size(metadata: Any) -> None:
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    columns = [group.column(index) for group in groups for index in range(group.num_columns)]
    if (
        metadata.num_rows > MAX_TASKS
        or sum(column.num_values for column in columns) > MAX_VALUES
        or sum(column.total_uncompressed_size for column in columns) > MAX_FILE_BYTES
    ):
        raise TooManyTasks(
            f"The file has over {MAX_TASKS:,} rows, {MAX_VALUES:,} values or "
            f"{MAX_FILE_BYTES >> 20} MiB when unpacked: split it."
        )


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _plain(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return str(value) if isinstance(value, decimal.Decimal) else value
