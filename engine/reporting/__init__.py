"""Figures, the HTML report and the display in a notebook."""
