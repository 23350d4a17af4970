"""Measures results against true poses. See docs/evaluation.md."""
