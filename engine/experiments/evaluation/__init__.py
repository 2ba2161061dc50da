"""A model on a second cohort."""
