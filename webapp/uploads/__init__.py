"""Large files on their way in: maps and zips."""
