"""Commands that run a part of Crossfix in a process of its own."""

import sys
from pathlib import Path


def python_calling(module: str) -> tuple[str, ...]:
    """Runs the module's `main`."""
    # Not `-m`, under which an `inference` folder in the working directory would hide ours.
    code = f"import sys; sys.path[0] = sys.argv.pop(1); from {module} import main; main()"
    return sys.executable, "-c", code, str(Path(__file__).resolve().parents[1])
