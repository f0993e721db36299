"""Reads the numbers, dates, versions and identifiers in a question, however they are spelled."""

import re
from collections.abc import Sequence

from msgspec import Struct

from freshgate.rules.english import carries_content
from freshgate.rules.number_words import SCALES, VALUES, value_of

_MOST_NUMBER_WORDS = 12
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
_MONTHS = "january february march april may june july august september october november december"
_DAYS = "monday tuesday wednesday thursday friday saturday sunday today tonight tomorrow yesterday"
_UNITS = (
    "second/sec ms minute/min hour/hr/h day night week/wk month/mo year/yr percent/% am pm "
    "dollar/$/usd euro/€/eur pound/£/gbp yen/¥/jpy rupee/₹/inr cent "
    "mg/milligram g/gram kg/kilo/kilogram lb/lbs oz/ounce ml l/litre/liter mm cm m metre/meter km/kilometre/kilometer "
    "inch/inches ft/foot/feet mile kb mb/megabyte gb/gigabyte tb/terabyte kbps mbps gbps"
)

_NTH = {word: f"#{value}" for value, word in enumerate(_ORDINALS.split(), 1)}
_DATES = {spelling: month for month in _MONTHS.split() for spelling in (month, month[:3])}
_DATES |= {spelling: day for day in _DAYS.split() for spelling in (day, f"{day}s")}
_UNIT = {f"{name}s": unit.split("/")[0] for unit in _UNITS.split() for name in unit.split("/") if len(name) > 1}
_UNIT |= {name: unit.split("/")[0] for unit in _UNITS.split() for name in unit.split("/")}
# Anything with a digit; an address, file name, path, variable or flag; an operator.
_EXACT = re.compile(r".*(?:\d|\w[_@]\w|\w\w\.[a-z]{2}|\w[+#]).*|[-/_@].+|[-+*/^=<>&|≤≥≠×÷]|[!<>=]=|\(\)|\[\]")
_CURRENCY_SIGNS = frozenset("$€£¥₹")
_NUMBER = re.compile(r"\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d+)*")
_SUFFIXED = re.compile(rf"(v|fy)?({_NUMBER.pattern})([a-z]*)")
_BEFORE_A_MONTH = ("in", "of", "for", "until", "by", "from", "since", "to")


class Figure(Struct, frozen=True):
    value: str
    unit: str = ""

    def __str__(self) -> str:
        return f"{self.value} {self.unit}".strip()


def with_digits(words: Sequence[str]) -> list[str]:
    """One spelling for each figure: "twenty five dollars" and "$25" both become "25", "dollar"."""
    spelled: list[str] = []
    index = 0
    while index < len(words):
        number = _spelled_number(words, index)
        spelled += [str(value_of(number))] if number else _plain(words[index], spelled[-1] if spelled else "")
        index += len(number) or 1
    for index in reversed(range(len(spelled) - 1)):
        if spelled[index] in _CURRENCY_SIGNS and spelled[index + 1][0].isdigit():
            spelled[index], spelled[index + 1] = spelled[index + 1], spelled[index]
    return [
        _UNIT.get(word, word) if before[:1].isdigit() else word
        for before, word in zip(["", *spelled], spelled, strict=False)
    ]


def figures_in(words: Sequence[str]) -> tuple[Figure, ...]:
    """Takes what `with_digits` returned."""
    found = []
    for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
        if is_exact(word):
            found.append(Figure(word, _UNIT.get(after, "")))
        elif word in _DATES and (word != "may" or before in _BEFORE_A_MONTH or is_exact(before) or is_exact(after)):
            found.append(Figure(_DATES[word]))
    return tuple(found)


def is_exact(word: str) -> bool:
    """Whether no other spelling or synonym can stand for it."""
    return _EXACT.fullmatch(word) is not None


def _plain(word: str, before: str) -> list[str]:
    if word in _UNIT and before[:1].isdigit():
        return [word]
    if word == "twice":
        return ["2", "times"]
    if not (match := _SUFFIXED.fullmatch(word)):
        return [_NTH.get(word, word)]
    prefix, number, suffix = match[1], match[2].replace(",", ""), match[3]
    if prefix == "fy" and not suffix:
        return [f"20{number}" if len(number) == 2 else number]
    if suffix in ("st", "nd", "rd", "th"):
        return [f"#{number}"]
    return [number, suffix] if suffix in _UNIT else [number + suffix]


def _spelled_number(words: Sequence[str], start: int) -> list[str]:
    """The words of the number that begins there."""
    number: list[str] = []
    for word in words[start : start + _MOST_NUMBER_WORDS]:
        if word not in SCALES and not (word in VALUES and (not number or _continues(value_of(number), VALUES[word]))):
            break
        number.append(word)
    return [] if number == ["one"] and _is_pronoun(words, start) else number


def _continues(so_far: int, value: int) -> bool:
    """ "Five" continues "twenty" and "a hundred", but after "four" it is another number."""
    return so_far >= 20 and so_far % (10 if value < 10 else 100) == 0 and so_far % 100 != 10


def _is_pronoun(words: Sequence[str], index: int) -> bool:
    """ "One" counts in "for one guest", and stands for a noun in "a new one" or "which one is"."""
    leads = index == 0 or words[index - 1] not in ("the", "this", "that", "which", "no", "new", "old", "another")
    return not (leads and index + 1 < len(words) and carries_content(words[index + 1]))
