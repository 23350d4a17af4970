"""One log format for the server and its workers: plain lines, or JSON for a collector."""

import logging
import os
import sys

from localization.errors import BadOption


def is_structured() -> bool:
    chosen = os.environ.get("CROSSFIX_LOG_FORMAT", "").lower() or "plain"
    if chosen not in ("plain", "json"):
        raise BadOption(f"CROSSFIX_LOG_FORMAT holds {chosen!r}.", "Use plain or json.")
    return chosen == "json"


def formatter() -> logging.Formatter:
    if not is_structured():
        return logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S")
    from pythonjsonlogger.json import JsonFormatter

    names = {"levelname": "level", "name": "logger"}
    return JsonFormatter("%(levelname)s %(name)s %(message)s", rename_fields=names, timestamp=True)


def to_stderr(own_level: int) -> None:
    """Libraries are heard from their warnings up."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(formatter())
    logging.basicConfig(handlers=[handler])
    logging.getLogger("inference").setLevel(own_level)
