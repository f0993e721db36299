"""Savings against errors: three budgets, beside fixed thresholds and GPTCache on the same questions and vectors."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.simulation.chart import draw
from benchmarks.simulation.helpdesk import Question, read_questions
from benchmarks.simulation.reports import HEADINGS, cells
from benchmarks.simulation.runs import Bench, Score, Table, score
from freshgate.matching.replay import Outcome

BUDGETS = (0.005, 0.01, 0.03)
COSINES = (0.98, 0.95, 0.92, 0.9, 0.86, 0.8)
GPTCACHE_THRESHOLDS = (0.975, 0.95, 0.8)
"""The last is its default."""


def report(bench: Bench, seed: int, chart: Path | None) -> Table:
    questions = read_questions(bench.folder, seed)
    peers = {
        "GPTCache": {f"{each}": score(_gptcache(bench, questions, each)) for each in GPTCACHE_THRESHOLDS},
        "Cosine threshold": {f"{each}": score(_threshold(bench, questions, each)) for each in COSINES},
    }
    ours = {
        f"{budget:.1%}": score(bench.cache(bench.helpdesk("chat", seed), seed, budget).run(questions))
        for budget in BUDGETS
    }
    if chart:
        draw({"freshgate, by budget": ours, **peers}, chart)
    rows = [("freshgate", f"budget {name}", *cells(result)) for name, result in ours.items()]
    rows += [(peer, name, *_without_estimate(each)) for peer, runs in peers.items() for name, each in runs.items()]
    return Table(("Policy", "Setting", *HEADINGS), rows)


def _without_estimate(result: Score) -> tuple[str, ...]:
    return (*cells(result)[:2], "", "")


def _threshold(bench: Bench, questions: Sequence[Question], cosine: float) -> list[Outcome[Question]]:
    """Like GPTCache below, it stores each miss at once, and is spared the refusals."""
    vectors = bench.encoder.encode([each.question for each in questions])
    outcomes, stored = [], np.zeros(len(questions), np.bool_)
    for start in range(0, len(questions), 500):
        for row, similar in enumerate(vectors[start : start + 500] @ vectors[: start + 500].T, start):
            nearest = int(np.argmax(similar * stored[: len(similar)]))
            hit = stored[nearest] and similar[nearest] >= cosine
            stored[row] = not hit and bool(questions[row].intent)
            outcomes.append(Outcome(questions[row], "semantic_hit" if hit else "miss", questions[nearest]))
    return outcomes


def _gptcache(bench: Bench, questions: Sequence[Question], threshold: float) -> list[Outcome[Question]]:
    """Its documented set-up for similarity search, with FAISS and SQLite, and room for every question."""
    from gptcache import Cache, Config
    from gptcache.adapter.api import get, put
    from gptcache.manager import CacheBase, VectorBase, get_data_manager
    from gptcache.processor.pre import get_prompt
    from gptcache.similarity_evaluation.distance import SearchDistanceEvaluation

    outcomes, cache = [], Cache()
    dimensions = bench.encoder.encode([each.question for each in questions]).shape[1]
    with tempfile.TemporaryDirectory() as folder:
        index = VectorBase("faiss", dimension=dimensions, index_path=f"{folder}/index")
        cache.init(
            pre_embedding_func=get_prompt,
            embedding_func=lambda text, **_: bench.encoder.encode([text])[0],
            data_manager=get_data_manager(CacheBase("sqlite", sql_url="sqlite://"), index, max_size=len(questions)),
            similarity_evaluation=SearchDistanceEvaluation(),
            config=Config(similarity_threshold=threshold, auto_flush=len(questions), disable_report=True),
        )
        for row, each in enumerate(questions):
            found = get(each.question, cache_obj=cache)
            if found is None and each.intent:
                put(each.question, str(row), cache_obj=cache)
            outcomes.append(Outcome(each, "semantic_hit", questions[int(found)]) if found else Outcome(each, "miss"))
        cache.data_manager.close = lambda: None  # it would write its index into the deleted folder at exit
    return outcomes
