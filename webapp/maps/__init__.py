"""A project's overhead map: upload, import and tiles."""
