"""Which of my models is best, where, and how sure can I be?"""

from importlib import import_module
from typing import Any

# Loaded on first use, so that a call pays only for the libraries it needs.
_HOMES = {
    "InputError": "errors",
    "ConfidenceSet": "confidence.result",
    "confidence_set": "comparison.sets",
    "vuong_set": "comparison.vuong",
    "compare": "comparison.compare",
    "Comparison": "comparison.result",
    "RegionTree": "comparison.partitions",
    "MoMa": "comparison.moma",
    "apply": "comparison.streaming.apply",
    "load": "comparison.saved",
    "read_table": "tables.files",
    "MoMRegressor": "estimators.regressor",
    "MoMClassifier": "estimators.classifier",
    "fit": "distributions.fitting",
    "OwnFamily": "distributions.families.foreign",
    "compare_distributions": "distributions.selection",
    "splice": "distributions.splicing",
}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bestwhere' has no attribute {name!r}")
    return getattr(import_module(f"bestwhere.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
