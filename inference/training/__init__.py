"""Trains CIPER. `running.train` is the way in."""
