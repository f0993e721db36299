"""Writes a command's result to a file or to standard output."""

from pathlib import Path

import click


def write_text(file: Path, text: str) -> None:
    """A .csv file gets a byte order mark, without which Excel misreads UTF-8."""
    try:
        with click.open_file(file, "wb") as output:
            output.write(text.encode("utf-8-sig" if file.suffix.lower() == ".csv" else "utf-8"))
    except OSError as error:
        raise click.ClickException(f"{file} can't be written: {error.strerror}") from error
