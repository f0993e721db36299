"""Decides whether two questions share an answer, with nothing to go on but the two of them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec import Struct

from freshgate.matching.exact_checks import Difference, differences
from freshgate.matching.phrasing import read_phrasing
from freshgate.matching.typos import respell

if TYPE_CHECKING:
    from freshgate.models.verifier import Verifier

MIN_SIMILARITY = 0.45


class Comparison(Struct, frozen=True):
    same: bool
    reason: str
    entailment: float | None = None
    """None where the verifier wasn't needed."""
    contradiction: float | None = None
    differences: tuple[Difference, ...] = ()


def compare(asked: str, known: str, similarity: float, verifier: Verifier, rival: float = 0.0) -> Comparison:
    """Blocks while the verifier runs. `rival` is the similarity of the nearest question with another answer."""
    if similarity < MIN_SIMILARITY:
        return Comparison(False, f"similarity {similarity:.2f} is below {MIN_SIMILARITY}")
    asked, known = respell(asked, known, verifier.knows), respell(known, asked, verifier.knows)
    found = tuple(differences(asked, known))
    if decisive := [difference for difference in found if difference.kind != "substitution"]:
        return Comparison(False, str(decisive[0]), differences=found)
    first, second = read_phrasing(asked), read_phrasing(known)
    if first.words == second.words:
        return Comparison(True, "the same words, apart from courtesies and spelling")
    if similarity < 0.88 and similarity - rival < 0.15:
        return Comparison(False, f"a question with another answer is nearly as similar ({rival:.2f})")
    verdict = verifier.verify(first.text, second.text)
    same = verdict.entailment >= (0.9 if found else 0.5)
    reason = "each question entails the other" if same else "the questions don't entail each other"
    return Comparison(same, reason, verdict.entailment, verdict.contradiction, found)
