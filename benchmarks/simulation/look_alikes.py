"""Look-alikes of popular intents: are they refused as reliably as in a cold cache?"""

import json
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from benchmarks.simulation.helpdesk import Question, read_questions
from benchmarks.simulation.runs import Bench, Table
from freshgate.core.matching.pairwise import compare
from freshgate.core.text.english import carries_content

_PER_KIND = 100
_QUALIFIERS = (
    "for a charity",
    "as a pensioner",
    "in Brazil",
    "on the enterprise tier",
    "if the owner has died",
    "during a power cut",
    "without a smartphone",
    "when I am bankrupt",
    "for a joint account",
    "under the legacy contract",
)
_PRODUCTS = ("mortgage", "voucher", "pension", "insurance", "overdraft", "router", "subscription", "loan")
_ACTIONS = ("sell", "share", "print", "hide", "rename", "lend", "export", "schedule")
_ACTION = re.compile(r"(?<=\bI )(?:activate|change|get|open|verify|use|exchange|order|cancel|make)\b")
_FRAMES = (
    "{}",
    "Hi, {}",
    "{} Thanks.",
    "Hello, {} Thank you.",
    "Quick question: {}",
    "Hey, {}",
    "{} Cheers.",
    "Um, {}",
)
_NEGATED = re.compile(r"(?<=\w\w)(?<!ca)(?<!wo)n't\b| not\b")
_AUXILIARY = re.compile(r"(?<= )(?:is|was|has|have|am|are|will)(?= (?:\w+(?:ed|ing)|been)\b)")


def report(bench: Bench, seed: int) -> Table:
    helpdesk = bench.helpdesk("chat", seed)
    cache = bench.cache(helpdesk, seed)
    questions, chance = read_questions(bench.folder, seed), random.Random(seed)
    cache.run(questions[:7000])
    trials = list(_altered(list(cache.requests.values()), chance))
    trials += [(f"new wording, {kind}", *rest) for kind, *rest in _altered(questions[7000:], chance)]
    rows = [json.loads(line) for line in (bench.folder / "pairs.jsonl").read_text(encoding="utf-8").splitlines()]
    rows = [row for row in rows if not row["same"]]
    helpdesk.scripted = {row["a"]: row["answer_a"] for row in rows}
    cache.teach([Question(frame.format(row["a"]), row["a"]) for row in rows for frame in _FRAMES])
    trials += [(f"pairs: {row['kind']}", Question(row["a"], row["a"]), row["b"]) for row in rows]

    asked, cold, popular = Counter[str](), Counter[str](), Counter[str]()
    matches = cache.peek([Question(text, "") for *_, text in trials])
    for (kind, original, text), match in zip(trials, matches, strict=True):
        first, second = bench.encoder.encode([text, original.question])
        served = bool(match and match.accepted and cache.requests[match.wording].intent == original.intent)
        asked[kind] += 1
        cold[kind] += compare(text, original.question, float(first @ second), bench.verifier).same
        popular[kind] += served
    return Table(
        ("Look-alike", "Asked", "Served by a cold cache", "Served where the intent is popular"),
        [(kind, asked[kind], cold[kind], popular[kind]) for kind in sorted(asked)],
    )


def _altered(wordings: Sequence[Question], chance: random.Random) -> Iterator[tuple[str, Question, str]]:
    """Short wordings, each changed in one way that is taken to change its answer."""
    short = [each for each in wordings if each.intent and len(each.question.split()) < 14]
    chance.shuffle(short)
    subjects = _subjects(short)
    changes = {
        "added qualifier": lambda each: f"{each.question.rstrip('.?! ')} {chance.choice(_QUALIFIERS)}?",
        "other product": lambda each: re.sub(rf"\b{subjects[each.intent]}\b", chance.choice(_PRODUCTS), each.question),
        "other action": lambda each: _ACTION.sub(chance.choice(_ACTIONS), each.question, 1),
        "negation": lambda each: _negated(each.question),
    }
    for kind, change in changes.items():
        changed = ((kind, each, text) for each in short if (text := change(each)) != each.question)
        yield from (trial for trial, _ in zip(changed, range(_PER_KIND), strict=False))


def _negated(question: str) -> str:
    return _NEGATED.sub("", question, 1) if _NEGATED.search(question) else _AUXILIARY.sub(r"\g<0> not", question, 1)


def _subjects(questions: Sequence[Question]) -> dict[str, str]:
    """The word that most often follows "my", "a" or "the" in each intent's questions."""
    nouns = defaultdict(Counter[str])
    for each in questions:
        nouns[each.intent].update(filter(carries_content, re.findall(r"\b(?:my|a|the) ([a-z]+)", each.question)))
    return {intent: max(counts, key=counts.__getitem__, default="-") for intent, counts in nouns.items()}
