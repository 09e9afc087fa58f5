"""A list of named members, reachable through `get_params` and `set_params`."""

from collections import Counter
from typing import Any, Self

from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.utils import get_tags

from bestwhere.errors import InputError, listing, suggestion
from bestwhere.limits import check_limit


class NamedMembers(MetaEstimatorMixin, BaseEstimator):
    estimators: Any

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The options; if `deep`, also each member as `name` and its options as `name__option`."""
        params = super().get_params(deep=deep)
        for name, estimator in self._pairs() if deep else ():
            params[name] = estimator
            if hasattr(estimator, "get_params") and not isinstance(estimator, type):
                params |= {f"{name}__{key}": own for key, own in estimator.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set options, replace a member by its name, or set a member's as `name__option`."""
        self.estimators = params.pop("estimators", self.estimators)
        pairs = self._pairs()
        if any(name in params for name, _ in pairs):
            self.estimators = [(name, params.pop(name, member)) for name, member in pairs]
        known = [*self.get_params(deep=False), *dict(pairs)]
        for key in params:
            if (head := key.partition("__")[0]) not in known:
                raise InputError(
                    f"There is no option or member {head!r}. {suggestion(head, known)}"
                )
        return super().set_params(**params)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        known = [member for _, member in self._pairs() if isinstance(member, BaseEstimator)]
        accepted = [get_tags(member).input_tags for member in known]
        tags.input_tags.allow_nan = all(own.allow_nan for own in accepted)
        tags.input_tags.sparse = all(own.sparse for own in accepted)
        return tags

    def _pairs(self) -> list[tuple[str, Any]]:
        """The members, or none if they are malformed: only `fit` may complain of that."""
        given = self.estimators if isinstance(self.estimators, list | tuple) else ()
        are_pairs = all(
            isinstance(pair, list | tuple) and len(pair) == 2 and isinstance(pair[0], str)
            for pair in given
        )
        return [(name, member) for name, member in given] if are_pairs else []

    def _checked_members(self) -> dict[str, Any]:
        pairs = self._pairs()
        if not pairs:
            raise InputError(
                'The members must be a list of pairs. Write them as [("ridge", Ridge()), ...].'
            )
        check_limit("models", len(pairs), "Use fewer members.")
        counts, options = Counter(name for name, _ in pairs), self.get_params(deep=False)
        if bad := [name for name in counts if counts[name] > 1 or "__" in name or name in options]:
            raise InputError(
                "A member's name must be unique, hold no '__' and differ from the options. "
                f"Rename {listing(bad)}."
            )
        for name, member in pairs:
            methods = ("fit", "predict", "get_params")
            if isinstance(member, type) or not all(hasattr(member, m) for m in methods):
                raise InputError(
                    f"Member {name!r} is {member!r}, not an estimator. "
                    "Give an instance that has fit, predict and get_params."
                )
        return dict(pairs)
