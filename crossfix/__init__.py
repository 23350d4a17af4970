"""The `crossfix` command."""
