"""The Python that repeats a call, for a report to show."""

import inspect
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np


class Variable(str):
    """Stands for an argument that cannot be written out, such as a column of weights."""

    def __repr__(self) -> str:
        return str(self)


def call_text(function: Callable[..., Any], arguments: Mapping[str, Any]) -> str:
    """The data go by their parameter's name, and options at their defaults are left out."""
    (data, _), *defaults = _defaults(function)
    shown = ((name, _source(arguments[name]), own) for name, own in defaults if name in arguments)
    changed = [f"{name}={text}" for name, text, default in shown if text != default]
    return f"bw.{function.__name__}({', '.join([data, *changed])})"


@cache
def _defaults(function: Callable[..., Any]) -> list[tuple[str, str]]:
    parameters = inspect.signature(function).parameters.values()
    return [(parameter.name, repr(parameter.default)) for parameter in parameters]


def _source(value: Any) -> str:
    if isinstance(value, np.random.Generator):
        return "rng"
    if hasattr(value, "scheduler_info"):
        return "client"
    if hasattr(value, "tolist"):
        return repr(value.tolist())
    return getattr(value, "__name__", None) or repr(value)
