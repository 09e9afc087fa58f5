"""A file's bytes: on disk or from standard input, gzipped or not."""

import gzip
import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bestwhere.errors import InputError
from bestwhere.storage import PathLike

PARQUET_MARK = b"PAR1\x15"


@dataclass(frozen=True)
class Content:
    # A path where possible, since Polars then reads the file in place.
    stored: Path | bytes
    is_gzipped: bool = False

    @classmethod
    def of(cls, path: PathLike) -> "Content":
        file = Path(path).expanduser()
        stored: Path | bytes
        if path == "-":
            stored = sys.stdin.buffer.read()
        elif not file.exists():
            raise absent(path)
        elif file.is_dir():
            raise InputError(f"{str(path)!r} is a folder. Give one file.")
        else:
            # A pipe can be read only once.
            stored = file if file.is_file() else file.read_bytes()
        return cls(stored, cls(stored).read(2) == b"\x1f\x8b")

    @contextmanager
    def open(self) -> Iterator[gzip.GzipFile | io.BufferedReader | io.BytesIO]:
        stored = self.stored
        with stored.open("rb") if isinstance(stored, Path) else io.BytesIO(stored) as stream:
            yield gzip.GzipFile(fileobj=stream) if self.is_gzipped else stream

    @contextmanager
    def lines(self) -> Iterator[Iterator[str]]:
        with self.open() as stream:
            yield io.TextIOWrapper(stream, encoding="utf-8-sig", newline="")

    def read(self, size: int = -1) -> bytes:
        with self.open() as stream:
            return stream.read(size)


def absent(path: PathLike) -> InputError:
    return InputError(f"There is no file or folder {str(path)!r}. Check its name.")


def damaged(title: str, form: str) -> InputError:
    return InputError(f"{title} is a damaged or unfinished {form} file. Write or copy it again.")
