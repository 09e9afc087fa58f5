"""Finding a family from what a user calls it."""

import re
from typing import Any

from bestwhere.distributions.families import counts, location_scale, positive
from bestwhere.distributions.families.foreign import SciPyFamily
from bestwhere.distributions.family import Family
from bestwhere.errors import InputError, suggestion

BUILT_IN: dict[str, Family] = {
    family.name: family
    for family in (*location_scale.FAMILIES, *positive.FAMILIES, *counts.FAMILIES)
}
ALIASES = {
    "norm": ("normal", "gaussian"),
    "lognorm": ("lognormal", "log_normal", "lnorm"),
    "weibull_min": ("weibull",),
    "expon": ("exponential", "exp"),
    "logistic": ("logis",),
    "laplace": ("double_exponential",),
    "t": ("student", "student_t", "students_t"),
    "gumbel_r": ("gumbel",),
    "genextreme": ("gev", "generalized_extreme_value", "generalised_extreme_value"),
    "genpareto": ("gpd", "generalized_pareto", "generalised_pareto"),
    "pareto": ("pareto1", "pareto_i"),
    "lomax": ("pareto2", "pareto_ii"),
    "fisk": ("loglogistic", "log_logistic", "llogis"),
    "burr12": ("burr_xii", "singh_maddala"),
    "invgamma": ("inverse_gamma",),
    "invweibull": ("frechet", "fréchet", "inverse_weibull"),
    "invgauss": ("inverse_gaussian",),
    "poisson": ("pois",),
    "nbinom": ("negative_binomial", "negbin"),
    "geom": ("geometric",),
    "zipf": ("power_law", "discrete_power_law", "discrete_powerlaw", "zeta"),
}
_BY_NAME = BUILT_IN | {alias: BUILT_IN[name] for name, each in ALIASES.items() for alias in each}


def find_family(family: Any) -> Family:
    """A family from its name, a SciPy distribution, or itself."""
    if isinstance(family, Family):
        return family
    if isinstance(family, str):
        name = re.sub(r"[\s-]+", "_", family.strip().casefold())
        if name in _BY_NAME:
            return _BY_NAME[name]
        # Only now, because scipy.stats takes seconds to import.
        in_scipy = _scipy_families()
        if name in in_scipy:
            return SciPyFamily(in_scipy[name], known=True)
        raise InputError(
            f"There is no family {family!r}. {suggestion(name, [*_BY_NAME, *in_scipy])}"
        )

    from scipy import stats

    if isinstance(family, stats.rv_continuous | stats.rv_discrete):
        name = family.name
        if type(_scipy_families().get(name)) is type(family):
            return BUILT_IN.get(name) or SciPyFamily(family, known=True)
        return SciPyFamily(family, known=False)
    raise InputError(
        f'A {type(family).__name__} is not a family. Pass a name such as "gamma", a SciPy '
        "distribution such as `scipy.stats.gamma` (its values go in `fixed=`), or an `OwnFamily`."
    )


def _scipy_families() -> dict[str, Any]:
    from scipy import stats

    kinds = (stats.rv_continuous, stats.rv_discrete)
    return {name: law for name, law in vars(stats).items() if isinstance(law, kinds)}
