"""Stated limits, set above real use and checked before anything large is allocated."""

from bestwhere.errors import InputError, check_whole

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


def check_resamples(n_resamples: object, alpha: float) -> int:
    count = check_whole("n_resamples", n_resamples)
    check_limit("resamples", count, "Lower `n_resamples=`.")
    if alpha * (count + 1) < 1:
        raise InputError(
            f"{count:,} resamples cannot give a p-value as small as {alpha:g}. "
            "Raise `n_resamples=` or `alpha=`."
        )
    return count
