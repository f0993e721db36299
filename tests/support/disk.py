"""Looks for a text in the files of a running gateway."""

from contextlib import suppress


def files_holding(folder, text):
    found = []
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError, IsADirectoryError):  # a commit's or a compaction's files come and go
            if text.encode() in path.read_bytes():
                found.append(path)
    return found
