"""A Parquet file, or a folder of them, as one table: whole, in chunks, or by row groups."""

import contextlib
import json
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple, Self
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pgm_bayes.errors import PgmBayesError, listed, warn
from pgm_bayes.io.tables.grid import check_cell_count

File = Path | IO[bytes]
_DASK_INDEX = "__null_dask_index__"
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_TEXTS = (pa.string(), pa.large_string())


@contextlib.contextmanager
def reading_parquet() -> Iterator[None]:
    """Turn Arrow's many errors into ours."""
    try:
        yield
    except PgmBayesError:
        raise
    except (pa.ArrowException, OSError, ValueError, LookupError, TypeError) as error:
        raise PgmBayesError(f"This is not a readable Parquet file: {error}") from None


def is_parquet(path: Path) -> bool:
    """Whether a path is a regular file that starts as Parquet does."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(5) == b"PAR1\x15"


def files_in(folder: Path) -> tuple[list[Path], list[Path]]:
    """A folder's Parquet files at any depth, and its other files.

    As in pyarrow's datasets, a file or folder whose name starts with _ or . is in neither list.
    """
    from pyarrow import fs

    entries = fs.LocalFileSystem().get_file_info(fs.FileSelector(str(folder), recursive=True))
    parts: list[Path] = []
    others: list[Path] = []
    for path in sorted(
        (Path(entry.path) for entry in entries if entry.is_file), key=_natural_order
    ):
        if not any(name.startswith(("_", ".")) for name in path.relative_to(folder).parts):
            (parts if path.suffix.lower() == ".parquet" or is_parquet(path) else others).append(
                path
            )
    return parts, others


class Part(NamedTuple):
    """One file of a table."""

    file: File
    sizes: list[int]  # The rows in each row group.
    stored: pa.Schema  # The fields that hold ordinary columns.
    levels: dict[str, pa.Field | range]  # Each named level of pandas' index: stored, or a range.
    keys: dict[str, pa.Scalar]  # From the folders' names, as in year=2024.


@dataclass(frozen=True)
class ParquetTable:
    """The columns that all the parts are read in: a named index, the stored ones, Hive's keys.

    pyarrow's datasets take the first file's columns and drop the rest without a word, and they
    lose a range index. So each file is read by itself.
    """

    index: pa.Schema
    stored: pa.Schema
    keys: pa.Schema
    exact: Collection[str]  # The columns whose whole numbers never become floats.

    @classmethod
    def open(cls, source: File, exact: Collection[str]) -> tuple[Self, list[Part]]:
        """Read the footers of a folder's files, of a path or of an open file."""
        with reading_parquet():
            if isinstance(source, Path) and source.is_dir():
                parts = _parts_in(source)
            else:
                parts = [_part(source, {}, keep_index=True)]
            index = _unified([_index_schema(part) for part in parts])
            stored = _unified([part.stored for part in parts])
        keys = pa.schema({name: key.type for part in parts for name, key in part.keys.items()})
        taken = {*index.names, *stored.names}
        table = cls(index, stored, pa.schema(f for f in keys if f.name not in taken), exact)
        names = {*taken, *keys.names}
        for part in parts:
            if absent := names - {*part.levels, *part.stored.names, *part.keys}:
                warn(f"{part.file.name} lacks {listed(sorted(absent))}, which count as missing.")
                break
        return table, parts

    @property
    def width(self) -> int:
        """The number of columns, or 1 if there is none."""
        return max(1, len(self.index) + len(self.stored) + len(self.keys))

    @property
    def row_cost(self) -> float:
        """A row's cells, where a declared category counts as a third, since it takes far less room."""
        return self.width - sum(pa.types.is_dictionary(field.type) for field in self.stored) * 2 / 3

    def empty(self) -> pd.DataFrame:
        """The columns with no rows. Those that the files declare as categories have that type."""
        return self._frame(pa.schema([*self.index, *self.stored, *self.keys]).empty_table())

    def whole(self, parts: Sequence[Part]) -> pd.DataFrame:
        """All the rows."""
        check_cell_count(sum(sum(part.sizes) for part in parts) * self.width)
        with reading_parquet():
            tables = [self._conformed(_opened(part.file).read(), part, 0) for part in parts]
            return self._frame(pa.concat_tables(tables))

    def row_groups(self, part: Part, groups: range) -> pd.DataFrame:
        """The rows of some successive row groups."""
        with reading_parquet():
            table = _opened(part.file).read_row_groups(groups)
            return self._frame(self._conformed(table, part, sum(part.sizes[: groups.start])))

    def chunks(self, part: Part, n_rows: int) -> Iterator[pd.DataFrame]:
        """A file's rows, so many at a time. Text comes as categoricals, to save time and room."""
        texts = [field.name for field in part.stored if field.type in _TEXTS]
        with reading_parquet():
            file = _opened(part.file, read_dictionary=texts, buffer_size=2**20, pre_buffer=False)
            start = 0
            for batch in file.iter_batches(n_rows):
                yield self._frame(self._conformed(pa.table(batch), part, start, texts))
                start += len(batch)

    def _conformed(
        self, table: pa.Table, part: Part, start: int, coded: Collection[str] = ()
    ) -> pa.Table:
        """Rows of a part, from its row `start` on, in the columns and types of the whole."""
        given = dict(zip(table.column_names, table.columns))
        for name, level in part.levels.items():
            if isinstance(level, range):
                rows = level[start : start + len(table)]
                given[name] = pa.array(np.arange(rows.start, rows.stop, rows.step))
            else:
                given[name] = given[level.name]
        columns = {}
        for field in (*self.index, *self.stored, *self.keys):
            column = given.get(field.name)
            if column is None:
                column = pa.repeat(part.keys.get(field.name, pa.scalar(None)), len(table))
            is_ready = column.type == field.type or (field.name in coded and field.type in _TEXTS)
            columns[field.name] = column if is_ready else column.cast(field.type)
        return pa.table(columns)

    def _frame(self, table: pa.Table) -> pd.DataFrame:
        stored = table.select(self.stored.names).replace_schema_metadata(self.stored.metadata)
        frame = stored.to_pandas(date_as_object=False)
        unnamed = (self.stored.pandas_metadata or {}).get("index_columns", [])
        names = [name for name in table.column_names if name not in unnamed]
        for position, name in enumerate(names):
            column = table[name]
            if name not in self.stored.names:
                frame.insert(position, name, column.to_pandas(date_as_object=False).array)
            if pa.types.is_integer(column.type) and column.null_count:
                least, most = (bound or 0 for bound in pc.min_max(column).as_py().values())
                if name in self.exact or max(-least, most) > 2**53:
                    kind = pd.UInt64Dtype() if most >= 2**63 else pd.Int64Dtype()
                    frame.isetitem(position, kind.__from_arrow__(column))
        return frame


def _opened(file: File, **options: Any) -> Any:
    from pyarrow.parquet import ParquetFile

    return ParquetFile(file, **options)


def _parts_in(folder: Path) -> list[Part]:
    files, others = files_in(folder)
    if not files:
        raise PgmBayesError("This folder holds no Parquet file.")
    if others:
        warn(f"Skipped files that are not Parquet: {listed(path.name for path in others)}.")
    parts = []
    for file, keys in zip(files, _hive_keys([file.relative_to(folder) for file in files])):
        try:
            parts.append(_part(file, keys, keep_index=False))
        except pa.ArrowException as error:
            name = file.relative_to(folder)
            raise PgmBayesError(f"{name} is not a readable Parquet file: {error}") from None
    return parts


def _hive_keys(files: list[Path]) -> list[dict[str, pa.Scalar]]:
    """The key=value folders above each file. As in pyarrow, a key is whole numbers, or else text."""
    pairs = [[name.split("=", 1) for name in file.parent.parts if "=" in name] for file in files]
    texts = [{unquote(key): unquote(value) for key, value in folders} for folders in pairs]
    columns = {}
    for key in dict.fromkeys(key for keys in texts for key in keys):
        values = [None if keys.get(key) == _HIVE_NULL else keys.get(key) for keys in texts]
        columns[key] = pa.array(values, pa.string())
        with contextlib.suppress(pa.ArrowInvalid):
            columns[key] = columns[key].cast(pa.int64())
    return [{key: columns[key][file] for key in keys} for file, keys in enumerate(texts)]


def _part(file: File, keys: dict[str, pa.Scalar], keep_index: bool) -> Part:
    """Read a footer. With `keep_index`, a stored index with no name stays the table's index."""
    opened = _opened(file)
    schema = opened.schema_arrow
    if twice := {name for name in schema.names if len(schema.get_all_field_indices(name)) > 1}:
        raise PgmBayesError(f"Duplicate column names: {listed(sorted(twice))}.")
    sizes = [opened.metadata.row_group(group).num_rows for group in range(opened.num_row_groups)]
    notes = schema.pandas_metadata or {}
    levels = notes.get("index_columns", [])
    names = {note.get("field_name"): note["name"] for note in notes.get("columns", [])}
    fields = {f.name: f for f in schema if f.name not in (*levels, _DASK_INDEX)}
    index: dict[str, pa.Field | range] = {}
    unnamed = []
    for level in levels:
        if isinstance(level, dict):
            rows = range(level["start"], level["stop"], level["step"])
            if level["name"] is not None and len(rows) == sum(sizes):
                index[str(level["name"])] = rows
        elif level in schema.names and names.get(level) is not None:
            index[str(names[level])] = schema.field(level)
        elif level in schema.names and keep_index:
            unnamed.append(level)
    index = {name: level for name, level in index.items() if name not in (*fields, _DASK_INDEX)}
    stored = pa.schema([*fields.values(), *map(schema.field, unnamed)])
    if notes:
        stored = stored.with_metadata({"pandas": json.dumps(notes | {"index_columns": unnamed})})
    return Part(file, sizes, stored, index, keys)


def _index_schema(part: Part) -> pa.Schema:
    levels = part.levels.items()
    return pa.schema({n: pa.int64() if isinstance(v, range) else v.type for n, v in levels})


def _unified(schemas: list[pa.Schema]) -> pa.Schema:
    """Every column of any schema, in a type that holds all its values."""
    first = schemas[0]
    if len(schemas) == 1:
        return first
    kinds: dict[str, list[pa.DataType]] = {}
    for field in (field for schema in schemas for field in schema):
        kinds.setdefault(field.name, []).append(field.type)
    unified = pa.schema({name: _common_type(name, set(types)) for name, types in kinds.items()})
    if not (notes := first.pandas_metadata):
        return unified
    # pandas' note of a column's type is wrong once another file has widened that type.
    same = {field.name for field in first if field.type == unified.field(field.name).type}
    notes["columns"] = [note for note in notes["columns"] if note.get("field_name") in same]
    return unified.with_metadata({"pandas": json.dumps(notes)})


def _common_type(name: str, kinds: set[pa.DataType]) -> pa.DataType:
    kinds = kinds - {pa.null()} or kinds
    plain = [kind.value_type if pa.types.is_dictionary(kind) else kind for kind in kinds]
    try:
        schemas = [pa.schema({name: kind}) for kind in plain]
        common = pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except pa.ArrowException:
        types = " and ".join(sorted(set(map(str, plain))))
        raise PgmBayesError(f"The files hold {name!r} as {types}. Give it one type.") from None
    if all(map(pa.types.is_dictionary, kinds)):
        return pa.dictionary(pa.int32(), common, all(kind.ordered for kind in kinds))
    return common


def _natural_order(path: Path) -> list[int | str]:
    """A key that sorts part.2 before part.10."""
    parts = re.split("([0-9]+)", path.as_posix())
    return [int(part) if position % 2 else part for position, part in enumerate(parts)]
