"""Single calls: one photo in, one answer out, and nothing kept in a project."""
