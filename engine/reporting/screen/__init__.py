"""The report of a screen and of the runs made from it."""
