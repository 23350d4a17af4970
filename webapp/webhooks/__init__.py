"""Signed messages to other systems about a project's results and decisions."""
