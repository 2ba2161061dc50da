"""What the runs share that train again on the data of a screen."""
