"""How commands print measurements and callers' text."""

from typing import Any


def measured(measure: Any) -> str:
    unsure = f", {measure['unsure']} unsure" if measure["unsure"] else ""
    if not measure["count"]:
        return f"none{unsure}"
    rate = f"{measure['error']:.2%} ({measure['low']:.2%} to {measure['high']:.2%})"
    return f"{measure['wrong']} of {measure['count']} wrong, {rate}{unsure}"


def printable(line: str) -> str:
    """A question or an answer may hold control characters, which a terminal would obey."""
    return "".join(character if character.isprintable() else " " for character in line)


def marked_up(difference: list[dict[str, str]]) -> str:
    """A difference in the notation of `git diff --word-diff`."""
    forms = {"same": "{}", "removed": "[-{}-]", "added": "{{+{}+}}"}
    text = "".join(forms[span["kind"]].format(span["text"]) for span in difference)
    return "\n".join(map(printable, text.splitlines()))
