from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

import bestwhere as bw

REGRESSORS = [("ridge", Ridge(tol=1e-12)), ("tree", DecisionTreeRegressor(max_depth=2))]
CLASSIFIERS = [("logistic", LogisticRegression()), ("tree", DecisionTreeClassifier(max_depth=2))]


def expected_failures(estimator):
    if estimator.strategy == "map":
        return {}
    reason = (
        "Weights are sampling weights: repeating rows changes how many there are, and so the "
        "folds on which a blend is validated and whether there are enough rows to learn one."
    )
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@parametrize_with_checks(
    [
        bw.MoMRegressor(REGRESSORS, cv=2),
        bw.MoMClassifier(CLASSIFIERS, cv=2),
        bw.MoMClassifier(CLASSIFIERS, cv=2, strategy="blend", partition="moma"),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)
