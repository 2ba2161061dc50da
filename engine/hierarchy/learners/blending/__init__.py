"""The network, kernel ridge regression and their blend with a forest, all tuned on folds of their training rows."""
