"""Savings and errors under ordinary and awkward traffic."""

import random
from collections import Counter
from collections.abc import Sequence

from benchmarks.simulation.helpdesk import Question, Setting, read_questions
from benchmarks.simulation.runs import Bench, Score, Table, score

HEADINGS = ("Saved", "Wrong hits", "Own estimate", "Its 90% interval")


def cells(result: Score) -> tuple[str, ...]:
    return (
        f"{result.saved:.1%}",
        f"{result.wrong:.2%}",
        f"{result.estimated:.2%}",
        f"{result.low:.2%} to {result.high:.2%}",
    )


def traffic(bench: Bench, seed: int, settings: Sequence[Setting] = ("sources", "chat", "dense")) -> Table:
    questions = read_questions(bench.folder, seed)
    rows = [
        (each, seed, *cells(score(bench.cache(bench.helpdesk(each, seed), seed).run(questions)))) for each in settings
    ]
    return Table(("Setting", "Seed", *HEADINGS), rows)


def late(bench: Bench, seed: int) -> Table:
    """Ten intents are first asked two thirds of the way in."""
    questions, chance = read_questions(bench.folder, seed), random.Random(seed)
    latecomers = set(chance.sample(_intents(questions), 10))
    usual = [each for each in questions if each.intent not in latecomers]
    start = len(questions) * 2 // 3
    rest = usual[start:] + [each for each in questions if each.intent in latecomers]
    chance.shuffle(rest)
    outcomes = bench.cache(bench.helpdesk("chat", seed), seed).run(usual[:start] + rest)
    parts = {"Ten late intents: whole run": outcomes, "Ten late intents: after they appear": outcomes[start:]}
    return Table(("Traffic", *HEADINGS), [(name, *cells(score(part))) for name, part in parts.items()])


def rare(bench: Bench, seed: int) -> Table:
    """A third of the intents are asked only three times each."""
    questions, chance = read_questions(bench.folder, seed), random.Random(seed)
    intents = _intents(questions)
    seldom, asked = set(chance.sample(intents, len(intents) // 3)), Counter[str]()
    kept = []
    for each in questions:
        asked[each.intent] += 1
        if each.intent not in seldom or asked[each.intent] <= 3:
            kept.append(each)
    chance.shuffle(kept)
    outcomes = bench.cache(bench.helpdesk("chat", seed), seed).run(kept)
    return Table(("Traffic", *HEADINGS), [("A third of the intents asked three times", *cells(score(outcomes)))])


def edited(bench: Bench, seed: int) -> Table:
    """Every article's figure changes a third of the way in."""
    questions, helpdesk = read_questions(bench.folder, seed), bench.helpdesk("sources", seed)
    cache = bench.cache(helpdesk, seed)
    outcomes = cache.run(questions[: len(questions) // 3])
    helpdesk.edit_every_fact()
    outcomes += cache.run(questions[len(questions) // 3 :])
    return Table(("Traffic", *HEADINGS), [("Every figure edited", *cells(score(outcomes)))])


def _intents(questions: Sequence[Question]) -> list[str]:
    return sorted({each.intent for each in questions} - {""})
