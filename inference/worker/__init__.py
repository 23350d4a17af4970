"""Locates photos for a server, over HTTP alone. docs/workers.md describes the protocol."""
