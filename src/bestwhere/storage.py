"""Files written whole or not at all, and the versioned JSON that results are saved in."""

import json
import math
import os
import shutil
import tempfile
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral
from pathlib import Path
from typing import Any, TypeAlias

from bestwhere.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]
State: TypeAlias = dict[str, Any]

FORMAT_VERSION = 1


@contextmanager
def replacing(path: PathLike, *, as_folder: bool = False) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block succeeds."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise InputError(f"The folder of {str(path)!r} does not exist. Create it first.")
    if as_folder and target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{str(path)!r} is not an empty folder. Give a new one to write to.")
    if not as_folder and target.exists() and not target.is_file():
        raise InputError(f"{str(path)!r} is not an ordinary file. Give a file name to write to.")
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".bestwhere-") as folder:
        scratch = Path(folder, target.name)
        if as_folder:
            scratch.mkdir()
        yield scratch
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)


def write_state(path: PathLike, kind: str, state: State) -> None:
    document = {"format": "bestwhere", "version": FORMAT_VERSION, "kind": kind, "state": state}
    text = json.dumps(document, allow_nan=False, ensure_ascii=False)
    with replacing(path) as scratch:
        scratch.write_text(text + "\n", encoding="utf-8")


def read_state(path: PathLike) -> tuple[str, State]:
    """The kind of result in a saved file, and its state."""
    try:
        document = json.loads(Path(path).read_bytes())
        version, kind, state = document["version"], document["kind"], document["state"]
        newer = version > FORMAT_VERSION
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise damaged(path) from error
    if newer:
        raise InputError(
            f"{str(path)!r} has format version {version}, and this bestwhere reads up to "
            f"{FORMAT_VERSION}. Upgrade bestwhere to open it."
        )
    return kind, state


def json_ready(value: Any) -> Any:
    """Lists for arrays and tuples, and None for numbers that are not finite."""
    if isinstance(value, Mapping):
        return {name: json_ready(each) for name, each in value.items()}
    # Told by `ndim`, so that this module loads without NumPy.
    if isinstance(value, tuple | list) or getattr(value, "ndim", 0) > 0:
        return [json_ready(each) for each in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value


def exact_float(value: Any) -> Any:
    """JSON has no NaN or infinity, so a saved one is text, which `float` reads back."""
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def plain_name(name: Hashable) -> str | int:
    """A model's name as JSON can show it, as a key or a value."""
    return int(name) if isinstance(name, Integral) and not isinstance(name, bool) else str(name)


def damaged(path: PathLike) -> InputError:
    return InputError(
        f"{str(path)!r} is damaged, or was not saved by bestwhere. Save the result again."
    )
