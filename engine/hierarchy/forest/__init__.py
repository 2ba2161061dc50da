"""Random forests of predictive clustering trees."""
