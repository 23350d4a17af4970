"""Uploaded photos."""
