"""Uploaded photos, in batches."""
