"""How the class means lie to each other: distances, progressions and the tree. Nothing here trains."""
