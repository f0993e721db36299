"""Records the words in which each intent has been asked, so that a question which departs from them stands out.

A look-alike of a popular intent has all the evidence on its side, since no other intent competes for it. It shows only
by a word, figure or negation that none of the intent's wordings has, or by lacking a word that all of them have.

A question is compared by its marks: the stem of each content word ("refund"), with a prefix if it is denied ("not
refund"), and the kind of answer that is asked for ("asking when"). So only a plain stem has no space in it.

Most new words are harmless, as "reason" is in "What is the reason for the fee?". The encoder tells them from those that
change the subject, such as "mortgage": a word that matters pulls the question's vector towards its own.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import lru_cache

from msgspec import Struct, field

from freshgate.core.matching.exact_checks import differences
from freshgate.core.matching.observations import DENIED, Observation
from freshgate.core.matching.phrasing import read_phrasing
from freshgate.core.text import english
from freshgate.core.text.languages import looks_english
from freshgate.core.text.prose import stem
from freshgate.core.vectors import Vector

_EVERYDAY_INTENTS = 3
"""A word that this many intents use is an everyday word, which doesn't single out a topic."""
_ESSENTIAL_SHARE = 0.95
"""A mark is essential if this share of an intent's wordings has it. It is below 1 to allow for a misplaced wording."""
_FREE_FIGURES = 3
"""An intent that was asked with this many different figures has an answer that doesn't depend on the figure."""
_FEW_WORDS = 1
"""Two questions are nearly the same if they differ in at most this many terms."""
_STRONG_PULL, _WEAK_PULL = 0.16, 0.1
"""A new word may change the answer if its `pull` is at least `_STRONG_PULL`. If the question is a known wording with
words added, `_WEAK_PULL` is enough. Lower values refuse more look-alikes, and more true rewordings too."""
_ASKS = "asking "


class Departures(Struct, frozen=True):
    """Descriptions of the ways in which a question differs from an intent's known wordings."""

    major: tuple[str, ...] = ()
    """These may well change the answer, so the question must pass the same test as in a cold cache."""
    minor: tuple[str, ...] = ()
    """These seldom change the answer, so it is enough that the verifier finds no contradiction."""


class IntentWords(Struct, frozen=True, array_like=True):
    marks: frozenset[str] = frozenset()
    essential: frozenset[str] = frozenset()
    """The marks that nearly every wording has."""
    any_figure: bool = False
    """The intent has had the same answer for several different figures."""
    answered: frozenset[str] = frozenset()
    """The terms of its answers. A question that adds one of them asks about something that the answers cover."""


class Vocabulary(Struct, frozen=True):
    by_intent: dict[str, IntentWords] = field(default_factory=dict)
    everyday: frozenset[str] = frozenset()
    """Words that the audience uses in asking for many different things."""

    def departures(
        self, question: str, intent: str, wordings: Sequence[str], pull_of: Callable[[str], float]
    ) -> Departures:
        """`wordings` are the intent's wordings that are nearest to the question, nearest first.

        `pull_of` gives the `pull` of one of the question's words.
        """
        usage = self.by_intent.get(intent) or _usage(wordings)
        phrasing = read_phrasing(question)
        new = (_marks(question) - usage.marks).difference(*map(_marks, wordings))
        figures = {figure.value for figure in phrasing.figures}
        exact = {stem(name.lower()) for name in phrasing.names} | (set() if usage.any_figure else figures)
        familiar = self.everyday.intersection(phrasing.stems) | usage.answered.intersection(phrasing.stems)
        words = dict(zip(phrasing.stems, phrasing.words, strict=True))
        pulls = {root: pull_of(words[root]) for root in words.keys() & {mark.removeprefix(DENIED) for mark in new}}
        strong = {root for root, each in pulls.items() if each >= _STRONG_PULL}
        narrowing = exact | (strong - figures - familiar)
        major = {mark for mark in new if mark in narrowing or mark.removeprefix(DENIED) in narrowing - usage.marks}
        # In another language, a word with little pull may be a negation that no rule knows.
        notable = {mark for mark in new if mark in strong or " " in mark} if looks_english(question) else new
        # Where an intent has only ever been asked in one set of words, no addition is known to be harmless.
        uncommon = {mark for mark in new - familiar if pulls.get(mark, 0) >= _WEAK_PULL}
        unusual = new if usage.essential == usage.marks else uncommon
        # Between looser rewordings, a denial or a change of order is mostly a turn of phrase.
        nearly_the_same = len(phrasing.terms ^ read_phrasing(wordings[0]).terms) <= _FEW_WORDS
        denies_anew = nearly_the_same and any(" " not in mark.removeprefix(DENIED) for mark in new)
        kinds = {"order": nearly_the_same, "negation": denies_anew, "opposite": True, "qualifier": bool(unusual)}
        found = differences(question, wordings[0])
        return Departures(
            major=(
                *(f"new word “{mark}”" for mark in sorted(major)),
                *(f"no “{mark}”" for mark in sorted(usage.essential - _marks(question))),
                *(str(each) for each in found if kinds.get(each.kind)),
            ),
            minor=(
                *(f"new word “{mark}”" for mark in sorted(notable - major)),
                *(str(each) for each in found if each.kind in ("order", "negation")),
                *(["only one question has a negation"] if _denies(question) != _denies(wordings[0]) else []),
            ),
        )


def pull(word: Vector, question: Vector, usual: Vector) -> float:
    """How far a question has moved towards one of its words, from the `usual` vector of the intent's wordings.

    It is 0 if the question is no closer to the word than those wordings are, and 1 if it is nothing but that word.
    Being a share, it doesn't depend on the range of an encoder's cosines.
    """
    return float(word @ (question - usual) / max(1 - word @ usual, 1e-3))


def fit_vocabulary(wordings: Iterable[tuple[str, Observation]], related: Mapping[str, Collection[str]]) -> Vocabulary:
    """Takes pairs of an intent and one of its wordings. Each intent also gets the words of its related intents."""
    questions = defaultdict(list)
    answered: dict[str, set[str]] = defaultdict(set)
    for intent, seen in wordings:
        questions[intent].append(seen.question)
        answered[intent].update(seen.answer.terms if seen.answer else ())
    own = {intent: _usage(asked) for intent, asked in questions.items()}
    spread = Counter(mark for usage in own.values() for mark in usage.marks if " " not in mark)
    by_intent = {}
    for intent, usage in own.items():
        others = [other for other in related.get(intent, ()) if other in own]
        marks = usage.marks.union(*(own[other].marks for other in others))
        terms = frozenset(answered[intent].union(*(answered[other] for other in others)))
        by_intent[intent] = IntentWords(marks, usage.essential, usage.any_figure, terms)
    return Vocabulary(by_intent, frozenset(mark for mark, intents in spread.items() if intents >= _EVERYDAY_INTENTS))


def _denies(question: str) -> bool:
    return any(mark.startswith(DENIED) for mark in _marks(question))


def _usage(questions: Sequence[str]) -> IntentWords:
    uses = Counter(mark for question in questions for mark in _marks(question))
    essential = frozenset(mark for mark, count in uses.items() if count >= _ESSENTIAL_SHARE * len(questions))
    return IntentWords(frozenset(uses), essential, sum(mark[0].isdigit() for mark in uses) >= _FREE_FIGURES)


@lru_cache(maxsize=32768)
def _marks(question: str) -> frozenset[str]:
    """The question's marks, as the module's docstring describes them."""
    phrasing = read_phrasing(question)
    roots = dict(zip(phrasing.words, phrasing.stems, strict=True))
    marks = {DENIED * denied + roots[word] for word, denied in english.with_denials(phrasing.words)}
    return frozenset(marks | {_ASKS + kind for kind in phrasing.asks})
