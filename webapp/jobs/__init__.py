"""The job table, its results and the workers that serve it."""
