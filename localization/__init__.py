"""Geometry, file readers, pose search and verification. NumPy only: no Django, no torch."""
