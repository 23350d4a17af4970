"""Trains a small copy of the trunk for one site."""
