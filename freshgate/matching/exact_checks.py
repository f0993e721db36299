"""Differences between two questions that can be seen without a model, in tens of microseconds.

Look-alikes differ in a word or two and embed almost identically, so these are found by rule. Finding no
difference doesn't make two questions the same: that is for the verifier, or for evidence, to say.
"""

from collections.abc import Callable, Iterator
from itertools import combinations, product
from typing import Literal

from msgspec import Struct

from freshgate.matching import english
from freshgate.matching.phrasing import Phrasing, carries_content, read_phrasing, stem

Kind = Literal["figure", "name", "negation", "opposite", "order", "question", "qualifier", "substitution"]
_MOST_ORDERED_WORDS = 40


class Difference(Struct, frozen=True):
    kind: Kind
    detail: str

    def __str__(self) -> str:
        return f"{self.kind}: {self.detail}"


def differences(asked: str, known: str) -> list[Difference]:
    """Takes questions as they were written, and gives the same kinds whichever comes first.

    A `substitution` (all is equal but a word or two) may be a synonym, so it calls for the verifier.
    Any other kind is reason enough for a miss, unless there is evidence that it doesn't matter.
    """
    first, second = read_phrasing(asked), read_phrasing(known)
    return [Difference(kind, detail) for kind, check in _CHECKS.items() if (detail := check(first, second))]


def _figure(a: Phrasing, b: Phrasing) -> str:
    values_differ = {figure.value for figure in a.figures} != {figure.value for figure in b.figures}
    units_a, units_b = ({figure for figure in each.figures if figure.unit} for each in (a, b))
    if values_differ or (units_a - units_b and units_b - units_a):
        return _against([str(figure) for figure in a.figures], [str(figure) for figure in b.figures])
    return ""


def _name(a: Phrasing, b: Phrasing) -> str:
    only_a, only_b = _names_missing(a, b), _names_missing(b, a)
    # An abbreviation on one side alone is often a common noun ("TV"), which the other may word differently.
    if (only_a and only_b) or any(not name.rstrip("s").isupper() or len(name) == 1 for name in only_a + only_b):
        return _against(only_a, only_b)
    return ""


def _names_missing(a: Phrasing, b: Phrasing) -> list[str]:
    initials = "".join(word[0] for word in b.words)
    joined = {first + second for first, second in zip(b.words, b.words[1:], strict=False)}
    joined_a = {
        word: pair for pair in zip(a.words, a.words[1:], strict=False) if "".join(pair) in b.words for word in pair
    }

    def is_present(name: str) -> bool:
        word = name.lower()
        is_spelled_out = len(name) > 1 and name.isupper() and word in initials
        return stem(word) in b.stems or word in joined or word in joined_a or is_spelled_out

    return [name for name in a.names if not is_present(name)]


def _negation(a: Phrasing, b: Phrasing) -> str:
    """Only what both mention counts, since "it won't start" and "it is dead" agree."""
    denied_a, denied_b = _denied(a), _denied(b)
    if a.terms == b.terms and len(denied_a) != len(denied_b):
        return "one question denies what the other states"
    for denied, other, denied_there in ((denied_a, b, denied_b), (denied_b, a, denied_a)):
        for term in denied:
            if term in other.terms and term not in denied_there and (not denied_there or a.terms == b.terms):
                return f"only one question denies “{_word_for(term, other)}”"
    return ""


def _denied(phrasing: Phrasing) -> list[str]:
    """The term that follows each negation."""
    words = phrasing.words
    negations = (index for index, word in enumerate(words) if word in english.NEGATIONS and words[index - 1] != "or")
    return [next((stem(word) for word in words[index:] if carries_content(word)), "") for index in negations]


def _opposite(a: Phrasing, b: Phrasing) -> str:
    only_a, only_b = _own_words(a, b), _own_words(b, a)
    for first, second in product(only_a[:_MOST_ORDERED_WORDS], only_b[:_MOST_ORDERED_WORDS]):
        # As prepositions, "on" and "in" are everywhere. They oppose "off" and "out" only after the same word.
        if first in english.FUNCTION_WORDS and a.terms != b.terms and _before(first, a) != _before(second, b):
            continue
        if frozenset((first, second)) in english.OPPOSITES or _reverses(first, second) or _reverses(second, first):
            return _against([first], [second])
    return ""


def _reverses(word: str, other: str) -> bool:
    """By a prefix: "unlock" and "lock", "import" and "export"."""
    if not word.startswith(_PREFIXES):
        return False
    roots = (
        (word.removeprefix(mine), other.removeprefix(theirs))
        for mine, theirs in _PREFIX_PAIRS
        if word.startswith(mine) and other.startswith(theirs)
    )
    return any(len(root) > 2 and stem(root) == stem(other_root) for root, other_root in roots)


def _order(a: Phrasing, b: Phrasing) -> str:
    for first, second in ((a, b), (b, a)):
        leaves, reaches = _governed(first, english.SOURCES), _governed(second, english.TARGETS)
        if turned := (leaves & reaches) - _governed(first, english.TARGETS) - _governed(second, english.SOURCES):
            return f"“{_word_for(min(turned), first)}” is the source in one question and the target in the other"
    for left, middle, right in _mirrored(a, b):
        return f"“{left}” and “{right}” change places around “{middle}”"
    return ""


def _governed(phrasing: Phrasing, prepositions: frozenset[str]) -> set[str]:
    """The terms of the noun phrases that follow those prepositions."""
    terms, inside = set(), False
    for word in phrasing.words:
        if carries_content(word):
            if inside:
                terms.add(stem(word))
        elif word not in english.ARTICLES and word not in ("my", "your", "our"):
            inside = word in prepositions
    return terms


def _mirrored(a: Phrasing, b: Phrasing) -> Iterator[tuple[str, str, str]]:
    """Three words in reverse order. Swapping two parties does that, and moving a clause doesn't."""
    if len(a.terms ^ b.terms) > 2:
        return
    shared = [
        (word, b.stems.index(root))
        for word, root in zip(a.words[:_MOST_ORDERED_WORDS], a.stems, strict=False)
        if a.stems.count(root) == b.stems.count(root) == 1 and (carries_content(word) or word in english.PREPOSITIONS)
    ]
    for (left, i), (middle, j), (right, k) in combinations(shared, 3):
        if (
            i > j > k
            and carries_content(left)
            and carries_content(right)
            and middle not in ("of", "for", "in", "on", "at")
        ):
            yield left, middle, right


def _question(a: Phrasing, b: Phrasing) -> str:
    return _against(sorted(a.asks), sorted(b.asks)) if a.asks and b.asks and not a.asks & b.asks else ""


def _qualifier(a: Phrasing, b: Phrasing) -> str:
    only_a, only_b = _own_terms(a, b), _own_terms(b, a)
    return f"only one question says “{' '.join(only_a or only_b)}”" if bool(only_a) != bool(only_b) else ""


def _substitution(a: Phrasing, b: Phrasing) -> str:
    only_a, only_b = _own_terms(a, b), _own_terms(b, a)
    if only_a and only_b and len(only_a) + len(only_b) <= 3 and a.terms & b.terms:
        return _against(only_a, only_b)
    return ""


def _own_words(a: Phrasing, b: Phrasing) -> list[str]:
    theirs = set(b.stems)
    return list(dict.fromkeys(word for word, root in zip(a.words, a.stems, strict=True) if root not in theirs))


def _own_terms(a: Phrasing, b: Phrasing) -> list[str]:
    return [word for word in _own_words(a, b) if carries_content(word)]


def _before(word: str, phrasing: Phrasing) -> str:
    return phrasing.stems[phrasing.words.index(word) - 1]


def _word_for(term: str, phrasing: Phrasing) -> str:
    return phrasing.words[phrasing.stems.index(term)]


def _against(first: list[str], second: list[str]) -> str:
    return " against ".join(f"“{', '.join(side)}”" if side else "none" for side in (first, second))


_PREFIX_PAIRS = [(prefix, "") for prefix in english.NEGATING_PREFIXES] + [
    tuple(pair) for pair in english.OPPOSED_PREFIXES
]
_PREFIXES = tuple(pair[0] for pair in _PREFIX_PAIRS)
_CHECKS: dict[Kind, Callable[[Phrasing, Phrasing], str]] = {
    "figure": _figure,
    "name": _name,
    "negation": _negation,
    "opposite": _opposite,
    "order": _order,
    "question": _question,
    "qualifier": _qualifier,
    "substitution": _substitution,
}
