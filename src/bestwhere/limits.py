"""Stated limits, set above real use and checked before anything large is allocated."""

from bestwhere.errors import InputError

LIMITS = {
    "models": 20_000,
    "features": 2_000,
    "features × models": 200_000,
    "categories": 10_000_000,
    "groups": 1_000_000,
    "resamples": 1_000_000,
    "resamples × models": 200_000_000,
    "mixture members": 100_000,
}


def check_limit(what: str, count: int, remedy: str) -> None:
    if count > LIMITS[what]:
        raise InputError(f"{count:,} {what} is past the limit of {LIMITS[what]:,}. {remedy}")
