from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

import bestwhere as bw

REGRESSORS = [("ridge", Ridge(tol=1e-12)), ("tree", DecisionTreeRegressor(max_depth=2))]
CLASSIFIERS = [("logistic", LogisticRegression()), ("tree", DecisionTreeClassifier(max_depth=2))]


@parametrize_with_checks(
    [
        bw.MoMRegressor(REGRESSORS, cv=2),
        bw.MoMClassifier(CLASSIFIERS, cv=2),
        bw.MoMClassifier(CLASSIFIERS, cv=2, strategy="blend", partition="moma"),
    ],
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)
