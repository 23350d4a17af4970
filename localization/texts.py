"""Reads the text files that people bring."""

from pathlib import Path

from localization.errors import BadOption


def decode(content: bytes) -> str:
    # Here, since it takes longer to load than all the rest of `--help`.
    from bs4 import UnicodeDammit

    return UnicodeDammit(content, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""


def read_text(path: Path, name: str, most_bytes: int) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(most_bytes + 1)
    except OSError as error:
        raise BadOption(f"Cannot read {name}: {error.strerror}.", "Check the path.") from error
    if len(content) > most_bytes:
        raise BadOption(f"{name} is over {most_bytes >> 20} MiB.", "Split it.")
    return decode(content)
