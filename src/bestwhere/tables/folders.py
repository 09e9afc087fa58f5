"""Which Parquet files a folder or glob names, and the columns that key=value folders give."""

import glob
import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from bestwhere.errors import InputError
from bestwhere.tables.cells import Conventions, interpret
from bestwhere.tables.streams import is_parquet

_SUFFIXES = (".parquet", ".parq", ".pq")
# Passing over one of these in a folder could leave out rows.
_OTHER_TABLES = (".csv", ".tsv", ".xlsx", ".arrow", ".feather", ".jsonl", ".ndjson", ".gz", ".orc")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def list_files(location: str) -> tuple[list[Path], Path]:
    """The files, with part-2 before part-10, and the folder below which names may give columns."""
    root = Path(location).expanduser()
    matches = [root]
    if not root.exists():
        matches = [Path(match) for match in glob.glob(str(root), recursive=True)]  # noqa: PTH207
        root = Path(*itertools.takewhile(lambda part: not glob.has_magic(part), root.parts))
    files = {path for match in matches for path in _files_in(match) if _is_data(path, root)}
    if not files:
        raise InputError(f"There are no Parquet files in {location!r}. Check its name and folder.")
    return sorted(files, key=_natural_order), root


def _files_in(path: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename!r} cannot be read: {error.strerror}. Check its rights.")

    if not path.is_dir():
        yield path
        return
    for folder, inner, names in os.walk(path, onerror=refuse, followlinks=True):
        if {"_delta_log", "_temporary"}.intersection(inner):
            raise InputError(
                f"{folder!r} is a Delta table, or is still being written, so its files are not "
                "simply its rows. Pass polars.scan_delta() of it, or wait."
            )
        inner[:] = [
            n for n in inner if not _is_hidden(n) and not _leads_back(Path(folder, n), path)
        ]
        yield from (Path(folder, name) for name in names)


def _is_hidden(name: str) -> bool:
    """Writers keep their own records under names that start with a dot or an underscore."""
    return name[0] in "._" and (name[0] == "." or "=" not in name)


def _leads_back(folder: Path, root: Path) -> bool:
    """A link such as `latest` to rows that are read anyway."""
    if not folder.is_symlink():
        return False
    target, root = folder.resolve(), root.resolve()
    if not target.is_relative_to(root):
        return root.is_relative_to(target)
    return not any(map(_is_hidden, target.relative_to(root).parts))


def _is_data(path: Path, root: Path) -> bool:
    if any(map(_is_hidden, path.relative_to(root).parts)):
        return False
    suffix = path.suffix.lower()
    if suffix in _SUFFIXES or is_parquet(path):
        return True
    if suffix in _OTHER_TABLES:
        raise InputError(
            f"{str(path)!r} is not a Parquet file, and only those are read together. "
            "Convert it, or leave it out with a pattern such as 'folder/**/*.parquet'."
        )
    return False


def _natural_order(path: Path) -> list[list[str | int]]:
    pieces = (enumerate(re.split(r"([0-9]+)", part)) for part in path.parts)
    return [*([int(text) if k % 2 else text for k, text in own] for own in pieces), [str(path)]]


def folder_keys(paths: list[Path], root: Path) -> dict[str, pl.Series]:
    """For each key in folders named key=value, every file's value."""
    pairs = ([part.partition("=") for part in p.relative_to(root).parts[:-1]] for p in paths)
    found = [{unquote(key): unquote(value) for key, sign, value in own if sign} for own in pairs]
    columns = {}
    for name in dict.fromkeys(itertools.chain(*found)):
        for path, own in zip(paths, found, strict=True):
            if name not in own:
                raise InputError(
                    f"{str(path)!r} is not in a folder named {name}=..., as other files are. "
                    "Move it into one, or away."
                )
        cells = pl.Series([own[name] for own in found]).replace(_NO_VALUE, None)
        columns[name] = interpret(cells, "label", Conventions(".", None, lambda: "."))
    return columns
