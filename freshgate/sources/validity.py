"""Runs the revalidation that suits an answer."""

from collections.abc import Sequence

from freshgate.control.state import View
from freshgate.records.answers import Answer
from freshgate.records.decisions import Check
from freshgate.records.requests import DeclaredSource
from freshgate.rules.gate import passed
from freshgate.rules.normalise import tidy
from freshgate.rules.revalidation import check_declared, check_retrieved
from freshgate.services import Services


async def check_sources(
    services: Services, view: View, answer: Answer, asked: str | None = None, declared: Sequence[DeclaredSource] = ()
) -> Check:
    """`asked` is the tidied wording that it would be served for, where that isn't its own."""
    if answer.grounding == "none" and not declared:
        return passed("sources")
    corpus = await services.corpora.at(view)
    if answer.grounding != "retrieved":
        return check_declared(answer, corpus, declared)
    questions = []
    if corpus.position > answer.corpus_position and corpus.hashes.issuperset(answer.passage_hashes):
        texts = {tidy(answer.canonical_question, view.settings.aliases), asked}
        questions = [await services.inference.embed(text) for text in texts if text]
    check = check_retrieved(answer, corpus, questions, view.settings.passages)
    return check_declared(answer, corpus, declared) if check.passed and declared else check
