"""Each project's own models: training, comparing, promoting and rolling back."""
