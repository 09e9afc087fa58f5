"""A table with one column per model, beside columns that options such as `weights=` may name."""

from collections.abc import Mapping
from typing import Any

from bestwhere.arrays import Name
from bestwhere.calls import Variable
from bestwhere.errors import InputError
from bestwhere.limits import check_limit
from bestwhere.tables.frames import Table


def split_roles(table: Table, roles: Mapping[str, Any], noun: str) -> tuple[list[Name], list[Any]]:
    """The models' names, and each role's values. A role given as text names a column."""
    values = [table.column(role) if isinstance(role, str) else role for role in roles.values()]
    taken = {role for role in roles.values() if isinstance(role, str)}
    names = [name for name in table.names if name not in taken]
    if not names:
        raise InputError(f"The table has no column of {noun}. Give one column for each model.")
    check_limit("models", len(names), "Check that each column is a model, or compare fewer.")
    return names, values


def as_written(roles: Mapping[str, Any]) -> dict[str, str]:
    """The roles that were given, as a repeat of the call would spell them."""
    given = {option: role for option, role in roles.items() if role is not None}
    return {key: role if isinstance(role, str) else Variable(key) for key, role in given.items()}
