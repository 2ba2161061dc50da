"""The scikit-learn classifiers that users give, in either experiment."""
