"""Which sets of features carry an order."""
