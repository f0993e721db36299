"""Reads the numbers, dates, versions and identifiers in a question, however they are spelled."""

import re
from collections.abc import Sequence

from msgspec import Struct

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
_MONTHS = "january february march april may june july august september october november december"
_DAYS = "monday tuesday wednesday thursday friday saturday sunday today tonight tomorrow yesterday"
_UNITS = (
    "second/sec minute/min hour/hr/h day night week/wk month/mo year/yr percent/% am pm "
    "dollar/$/usd euro/€/eur pound/£/gbp/lb yen/¥/jpy rupee/₹/inr cent "
    "mg/milligram g/gram kg/kilo/kilogram oz/ounce ml l/litre/liter mm cm m/metre/meter km/kilometre/kilometer "
    "inch/inche ft/foot/feet mile kb mb/megabyte gb/gigabyte tb/terabyte kbp mbp gbp/£/pound/lb"
)

_VALUES = {word: value for value, word in enumerate(_SMALL.split())}
_VALUES |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_NTH = {word: f"#{value}" for value, word in enumerate(_ORDINALS.split(), 1)}
_DATES = {spelling: month for month in _MONTHS.split() for spelling in (month, month[:3])}
_DATES |= {spelling: day for day in _DAYS.split() for spelling in (day, f"{day}s")}
_UNIT = {name + s: unit.split("/")[0] for unit in _UNITS.split() for name in unit.split("/") for s in ("", "s")}
_CURRENCY_SIGNS = frozenset("$€£¥₹")
_NUMBER = re.compile(r"\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d+)*")
_SUFFIXED = re.compile(rf"(v|fy)?({_NUMBER.pattern})([a-z]*)")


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
        value, length = _spelled_number(words, index)
        spelled += [str(value)] if length else _plain(words[index])
        index += length or 1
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
        if any(map(str.isdigit, word)):
            found.append(Figure(word, _UNIT.get(after, "")))
        elif word in _DATES and (word != "may" or before in ("in", "of", "for", "until", "by", "from", "since")):
            found.append(Figure(_DATES[word]))
    return tuple(found)


def _plain(word: str) -> list[str]:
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


def _spelled_number(words: Sequence[str], start: int) -> tuple[int, int]:
    """The number that begins there, and how many words spell it."""
    total = group = 0
    end = start
    for word in words[start : start + 12]:
        value = _VALUES.get(word)
        if value is not None and (
            end == start or (group % 100 == 0 < group + total) or (value < 10 and group % 100 >= 20 and group % 10 == 0)
        ):
            group += value
        elif word in _SCALES:
            group = (group or 1) * _SCALES[word]
            if group >= 1000 and word != "hundred":
                total, group = total + group, 0
        else:
            break
        end += 1
    if words[start:end] == ["one"] and _is_pronoun(words, start):
        return 0, 0
    return total + group, end - start


def _is_pronoun(words: Sequence[str], index: int) -> bool:
    """ "One" counts only where it measures something, as in "one week": more often it stands for a noun."""
    return index + 1 == len(words) or words[index + 1] not in _UNIT
