"""The projects' files as a whole: which there are, the bucket that may hold them, and backups."""
