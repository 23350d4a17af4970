"""For processes that the server starts."""

import os
import sys


def exit_with_parent() -> None:
    """Standard input is a pipe from the server, which the kernel closes however the server ends."""
    while os.read(sys.stdin.fileno(), 1):
        pass
    os._exit(0)
