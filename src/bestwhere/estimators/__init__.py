"""scikit-learn estimators that use each member where it is best."""
