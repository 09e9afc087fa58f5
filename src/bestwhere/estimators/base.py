"""What the regressor and the classifier share: score the members, then ask `compare`'s engine."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import get_config
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Bunch, assert_all_finite
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from bestwhere.arrays import Floats, Ints, Name, rows_by_code
from bestwhere.comparison.clusters import seeded_clone
from bestwhere.comparison.engine import build_comparison, named_partition, read_settings
from bestwhere.comparison.inputs import name_array
from bestwhere.comparison.partitions import Partition
from bestwhere.comparison.result import Comparison
from bestwhere.confidence.design import Design
from bestwhere.errors import InputError, TooFewRowsError, check_seed, listing
from bestwhere.estimators import inputs, scoring, splits
from bestwhere.estimators.in_sample import route_in_sample
from bestwhere.estimators.members import Labels, Training, refuses_missing, weight_keyword
from bestwhere.estimators.named import NamedMembers
from bestwhere.losses import Loss
from bestwhere.parallel import run_each
from bestwhere.regions.analysis import Settings
from bestwhere.regions.blend.blender import check_blendable
from bestwhere.tables.columns import read_design
from bestwhere.tables.frames import Table


class ModelOfModels(NamedMembers, ABC):
    # Under metadata routing, groups arrive unasked, as they do for a group splitter.
    __metadata_request__fit: ClassVar = {"groups": True}

    partition: Any
    strategy: str
    features: Any
    cv: Any
    in_sample: bool
    alpha: float
    n_jobs: int | None
    random_state: Any

    @abstractmethod
    def _read_target(self, y: Labels) -> tuple[Floats, Labels | None]:
        """The target as numbers, and the classes if it has any."""

    @abstractmethod
    def _read_loss(self) -> tuple[Loss, str]:
        """The loss, and the members' method whose output it scores."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Score the members on rows they were not fitted on, learn where each is best, and refit.

        Parameters
        ----------
        X : dataframe, array, sparse matrix or list of texts
            Each member receives its rows in this form.
        y : array of shape (n_rows,)
            The target.
        sample_weight : array of shape (n_rows,), optional
            Weighs the losses, and the fit of each member that takes weights.
        groups : array of shape (n_rows,), optional
            Rows with one label depend on each other. They go to the splitter, and stay together
            when regions are chosen and checked.

        Returns
        -------
        self
        """
        given = self._checked_members()
        loss, method = self._read_loss()
        settings = self._read_settings(loss)
        X = inputs.read_input(X)
        validate_data(self, X, y, skip_check_array=True)
        table, y = inputs.as_table(X), column_or_1d(y, warn=True)
        if len(y) != table.n_rows or len(y) < 2:
            raise InputError(
                f"X has {table.n_rows:,} sample(s) and y has {len(y):,}. "
                "Give a target for each row, and at least two rows."
            )
        features = inputs.choose_features(table, self.features)
        if isinstance(self.partition, list | tuple):
            table.require(self.partition)
        actual, classes = self._read_target(y)
        design = read_design(len(y), _as_weights(sample_weight), cluster=groups)
        seeded = {
            name: seeded_clone(estimator, settings.seed + 1000 * place)
            for place, (name, estimator) in enumerate(given.items())
        }
        training = Training(seeded, X, y, design.weights, classes, method, get_config())
        cautions = _member_cautions(training)

        learn = self._fit_in_sample if self.in_sample else partial(self._fit_held_out, groups)
        learn(training, table, features, actual, loss, design, settings)
        self.cautions_: tuple[str, ...] = (*cautions, *self.cautions_)
        if self.comparison_ is not None:
            self.comparison_: Comparison | None = replace(self.comparison_, cautions=self.cautions_)
        self.named_estimators_ = Bunch(**{m.name: m.estimator for m in self._members.values()})
        self.estimators_ = list(self.named_estimators_.values())
        self._columns = table.names if inputs.is_frame(X) else None
        self._method = method
        self._needs_finite = any(map(refuses_missing, given.values()))
        return self

    def choose(self, X: Any) -> Labels:
        """The name of the member for each row; under "blend", the one nearest the blend."""
        X, table = self._read_new(X)
        return name_array(self._router.models).take(self._router.choose(table, self._everyone(X)))

    def weights(self, X: Any) -> Floats:
        """Each member's share in each row's prediction, with a column for each of `estimators`.

        A row sums to one. Under "blend" a weight may be negative.
        """
        X, table = self._read_new(X)
        return self._router.weights(table, self._everyone(X))

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if state.get("comparison_") is not None:
            # The training rows that plots draw have no business in a deployed model.
            state["comparison_"] = replace(state["comparison_"], excerpt=None)
        return state

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "estimators_")

    def _read_settings(self, loss: Loss) -> Settings:
        seed = self.random_state
        if isinstance(seed, np.random.RandomState):
            seed = seed.randint(2**31)
        check_seed(seed, "random_state")
        n_jobs = 1 if self.n_jobs is None else self.n_jobs
        settings = read_settings(self.strategy, self.alpha, seed, n_jobs)
        scoring.check_signature(loss)
        if isinstance(self.partition, str | Partition):
            named_partition(self.partition).learner()
        if self.strategy != "map":
            check_blendable(loss)
            if self.in_sample:
                raise InputError('`in_sample=True` makes only a map. Use `strategy="map"` with it.')
        return settings

    def _fit_held_out(
        self,
        groups: Any,
        training: Training,
        table: Table,
        features: list[Name],
        actual: Floats,
        loss: Loss,
        design: Design,
        settings: Settings,
    ) -> None:
        classes = None if training.classes is None else actual.astype(np.intp)
        cv = 5 if self.cv is None else self.cv
        folds = splits.make_splits(
            cv, training.X, training.y, groups, design, classes, settings.seed
        )
        cautions = []
        if not isinstance(cv, int | np.integer) and splits.runs_forward(folds):
            design = replace(design, period=np.arange(table.n_rows))
        elif design.cluster is not None and splits.divides_a_group(folds, design.cluster):
            cautions.append(
                "The splitter fits and tests members on rows of one group, so the losses and the "
                "gain may not hold for new groups. Use GroupKFold, or a number of folds."
            )
        if settings.strategy != "map":
            # A blend learns from one prediction a row, and the losses must be of that one.
            folds = splits.last_visits(folds, table.n_rows)
        outcomes, rows = scoring.out_of_fold(training, folds, actual, loss, design, self.n_jobs)
        scoring.check_direction(loss, actual[rows], outcomes)

        build = partial(build_comparison, table, outcomes, loss_name=loss.name, rows=rows)
        try:
            found = build(settings, features=features, partition=self.partition)
        except TooFewRowsError:
            found = build(replace(settings, strategy="map"), features=[], partition="tree")
            cautions.append(
                "There are too few rows or groups to learn where each member is best, so the best "
                "single one is used everywhere."
            )
        holds = "labels" if outcomes.predictions is None else "numbers"
        if outcomes.predictions is not None and outcomes.predictions.ndim == 3:
            holds = "scores"
        self.comparison_ = replace(found, columns_hold=holds, call=f"bw.{self!r}.fit(X, y)")
        self.regions_: tuple[Any, ...] = found.regions
        self.gain_: Any = found.gain
        self.training_gain_: float | None = None
        self.cautions_, self._router = (*cautions, *found.cautions), found.router

        blender, mapped = found.router.blender, found.router.region_map.models
        self._refit(training, blender.used_models if blender else np.unique(mapped).tolist())

    def _fit_in_sample(
        self,
        training: Training,
        table: Table,
        features: list[Name],
        actual: Floats,
        loss: Loss,
        design: Design,
        settings: Settings,
    ) -> None:
        self._refit(training)
        rows = np.arange(len(actual)) if design.weights is None else np.flatnonzero(design.weights)
        X = inputs.take(training.X, rows)
        by_member = [getattr(member, training.method)(X) for member in self._members.values()]
        outcomes = scoring.score(training, by_member, rows, actual, loss, design)
        scoring.check_direction(loss, actual[rows], outcomes)
        self._router, self.regions_, self.training_gain_ = route_in_sample(
            table, outcomes, settings, features, self.partition, rows
        )
        self.comparison_ = self.gain_ = None
        self.cautions_ = (
            "The regions were chosen on the rows that fitted the members, which rewards "
            "memorising. Nothing was measured on unseen rows.",
        )

    def _refit(self, training: Training, used: list[int] | None = None) -> None:
        names = list(training.estimators)
        used = list(range(len(names))) if used is None else used
        wanted = [names[place] for place in used]
        fitted = run_each(training.fit, wanted, "Fitting", n_jobs=self.n_jobs, prefer="processes")
        self._members = dict(zip(used, fitted, strict=True))

    def _read_new(self, X: Any) -> tuple[Any, Table]:
        check_is_fitted(self)
        X = inputs.read_input(X)
        if inputs.is_frame(X) and self._columns is not None:
            X = inputs.in_order(X, self._columns)
        validate_data(self, X, reset=False, skip_check_array=True)
        if self._needs_finite and isinstance(X, np.ndarray):
            # Otherwise a missing value would fail or pass according to the region it fell in.
            assert_all_finite(X, input_name="X", estimator_name=type(self).__name__)
        return X, inputs.as_table(X, self._columns)

    def _everyone(self, X: Any) -> Floats | None:
        """Every member's predictions, if the strategy needs them. The unused have zeros."""
        if self._router.strategy == "map":
            return None
        own = {place: getattr(member, self._method)(X) for place, member in self._members.items()}
        blank = np.zeros_like(next(iter(own.values())))
        return scoring.stacked([own.get(place, blank) for place in range(len(self._router.models))])

    def _answer(self, X: Any, method: str) -> Floats:
        """The members' `method`, mapped, picked or blended."""
        X, table = self._read_new(X)
        if (predictions := self._everyone(X)) is not None:
            answer = self._router.combine(table, predictions)
            is_binary = method == "predict_proba" and answer.ndim == 1
            return np.column_stack([1 - answer, answer]) if is_binary else answer

        chosen = self._router.choose(table)
        own_rows = rows_by_code(chosen, len(self._router.models))
        parts: list[tuple[Ints, Floats]] = []
        for place, member in self._members.items():
            if len(rows := own_rows[place]) == table.n_rows:
                return getattr(member, method)(X)
            if len(rows):
                parts.append((rows, getattr(member, method)(inputs.take(X, rows))))
        answer = np.empty((table.n_rows, *parts[0][1].shape[1:]))
        for rows, part in parts:
            answer[rows] = part
        return answer


def _as_weights(sample_weight: Any) -> Any:
    """scikit-learn's checks pass bare array-likes, and look for the word "zero"."""
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight)
    if weights.dtype.kind in "fiub" and not weights.any():
        raise InputError("Every sample weight is zero. Give some rows a positive weight.")
    return weights


def _member_cautions(training: Training) -> list[str]:
    members = training.estimators
    frozen = [name for name in members if isinstance(members[name], FrozenEstimator)]
    cautions = []
    if frozen:
        cautions.append(
            f"Fitted beforehand: {listing(frozen)}. If these rows helped to fit them, the regions "
            "favour them and the gain is not to be trusted."
        )
    if training.weights is not None:
        plain = [n for n in members if n not in frozen and not weight_keyword(members[n])]
        if plain:
            cautions.append(
                f"Fitted without the sample weights, which they do not take: {listing(plain)}. "
                "Their losses are weighted like the others'."
            )
    return cautions
