"""Parquet: a table with a row for each draw, of which only the chosen columns are read."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from samplerbench.core.errors import Error
from samplerbench.formats import limits
from samplerbench.formats.cells import Table
from samplerbench.formats.names import listed
from samplerbench.formats.reader import FileContents, ReadRequest
from samplerbench.formats.table import read_table


def _is_text(kind: pa.DataType) -> bool:
    """R's factors and pandas' categories are stored as dictionaries."""
    return (kind.value_type if pa.types.is_dictionary(kind) else kind) in (pa.string(), pa.large_string())


def read_parquet(path: Path, request: ReadRequest) -> FileContents:
    try:
        with pyarrow.parquet.ParquetFile(path, page_checksum_verification=True) as file:
            fields = list(file.schema_arrow)
            names = [field.name for field in fields]
            if len(set(names)) < len(names):
                raise Error(f"Two of its columns share a name: {listed(names)}. Rename one.")

            def load(positions: list[int]) -> list[np.ndarray]:
                limits.require_numbers(file.metadata.num_rows * len(positions))
                for field in (fields[position] for position in positions):
                    if pa.types.is_nested(field.type):
                        raise Error(f"Column {field.name} holds {field.type}. Give each coordinate a column.")
                table = file.read([names[position] for position in positions])
                if table.num_rows != file.metadata.num_rows:
                    raise pa.ArrowInvalid("its columns are not as long as it declares")
                return [table.column(names[at]).to_numpy() for at in positions]

            header = [name.strip() for name in names]
            texts = [at for at, field in enumerate(fields) if _is_text(field.type)]
            table = Table(header, len(names), file.metadata.num_rows, load, texts=texts)
            return read_table(table, "Parquet", request)
    except (pa.ArrowException, OSError) as error:
        raise Error(f"It is a Parquet file that is cut off or damaged ({error}). Save it again.") from None
