#!/usr/bin/env python
"""Django's management commands, on the state in CROSSFIX_DATA."""

from django.core.management import execute_from_command_line

from webapp.state import start_django

if __name__ == "__main__":
    start_django()
    execute_from_command_line()
