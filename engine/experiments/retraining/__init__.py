"""The runs that train again on the data of a screen."""
