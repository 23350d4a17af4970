"""Reviewers' decisions and marks, their queue, and the figures about both."""
