"""What `compare` serves from a cold cache: paraphrases against look-alikes, and the nearest of many real questions.

python -m benchmarks.pairs [DATA] [--fit] [--show]

DATA is a folder with pairs.jsonl and questions.csv. Without it, only the project's own pairs are measured.
With FRESHGATE_MODELS_MULTILINGUAL=true, those include Spanish, German and Japanese.
"""

import csv
import json
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

import click
import msgspec
import numpy as np
from msgspec import Struct

from benchmarks.simulation.helpdesk import Question
from freshgate.core.matching.pairwise import compare, examine, signals
from freshgate.core.matching.replay import InMemoryCache
from freshgate.core.matching.verifier import Verifier
from freshgate.core.records.classes import ClassTerms
from freshgate.models.encoder import Encoder
from freshgate.models.loading import load_encoder, load_verifier
from freshgate.startup.config import load_settings

OWN_PAIRS = Path(__file__).parent / "data" / "question_pairs.jsonl"
FEWEST_CACHED, MOST_CACHED = 200, 3000


class Pair(Struct, frozen=True):
    kind: str
    a: str
    b: str
    same: bool


def read_pairs(path: Path) -> list[Pair]:
    return msgspec.json.Decoder(Pair).decode_lines(path.read_bytes())


def other_languages() -> dict[str, list[Pair]]:
    pairs = defaultdict(list)
    for row in map(json.loads, OWN_PAIRS.with_name("other_languages.jsonl").read_text("utf-8").splitlines()):
        for kind in ("rewording", "look_alike"):
            pairs[row["language"]].append(Pair(kind, row["question"], row[kind], kind == "rewording"))
    return pairs


def read_questions(data: Path, seed: int) -> list[tuple[str, str]]:
    """A sample of (question, intent). Each question that is out of scope has an intent of its own."""
    with (data / "questions.csv").open(encoding="utf-8", newline="") as file:
        rows = [(question, intent or question) for question, intent in list(csv.reader(file))[1:]]
    return random.Random(seed).sample(rows, MOST_CACHED)


def similarities(pairs: Sequence[Pair], encoder: Encoder) -> list[float]:
    first, second = encoder.encode([pair.a for pair in pairs]), encoder.encode([pair.b for pair in pairs])
    return (first * second).sum(axis=1).tolist()


def share(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / max(whole, 1):.1%})"


def report_pairs(name: str, pairs: Sequence[Pair], encoder: Encoder, verifier: Verifier, show: bool) -> None:
    cosines = similarities(pairs, encoder)
    verdicts = [compare(pair.b, pair.a, cosine, verifier) for pair, cosine in zip(pairs, cosines, strict=True)]
    alike = sum(pair.same for pair in pairs)
    print(name)
    policies = {"cosine >= 0.92": [cosine >= 0.92 for cosine in cosines], "compare": [each.same for each in verdicts]}
    for policy, decisions in policies.items():
        served = [pair for pair, decision in zip(pairs, decisions, strict=True) if decision]
        right = sum(pair.same for pair in served)
        print(
            f"  {policy}: paraphrases {share(right, alike)}, "
            f"look-alikes {share(len(served) - right, len(pairs) - alike)} {dict(Counter(p.kind for p in served))}"
        )
    for pair, verdict in zip(pairs, verdicts, strict=True):
        if show and pair.same != verdict.same:
            print(f"    {pair.kind}: {pair.a} | {pair.b} | {verdict.reason}")


def report_close_rewordings(encoder: Encoder, verifier: Verifier) -> None:
    """A cold cache holds two wordings of each question, with a reply written for each."""
    topics = [
        json.loads(line) for line in OWN_PAIRS.with_name("close_rewordings.jsonl").read_text("utf-8").splitlines()
    ]
    replies = dict(pair for topic in topics for pair in topic["stored"])
    terms = ClassTerms(life_seconds=0, stage="serve")
    cache = InMemoryCache(lambda asked, _: (replies.get(asked.question), {}), encoder.encode, verifier, terms)
    cache.run([Question(question, "") for question in replies])
    outcomes = cache.run([Question(question, "") for topic in topics for question in topic["rewordings"]])
    hits = sum(each.status == "semantic_hit" for each in outcomes)
    print(f"close_rewordings.jsonl: served {share(hits, len(outcomes))}")


def report_traffic(data: Path, seeds: int, encoder: Encoder, verifier: Verifier) -> None:
    """Each question meets the nearest earlier one. Its rival is the nearest with another true intent."""
    tallies = {"compare": Counter(), "cosine >= 0.92": Counter(), "compare, told of no rival (first seed)": Counter()}
    for seed in range(seeds):
        questions, intents = map(np.array, zip(*read_questions(data, seed), strict=True))
        vectors = encoder.encode(questions.tolist())
        for index in range(FEWEST_CACHED, len(questions)):
            cosines = vectors[:index] @ vectors[index]
            nearest = cosines.argmax()
            arguments = str(questions[index]), str(questions[nearest]), float(cosines[nearest]), verifier
            rival = float(cosines[intents[:index] != intents[nearest]].max())
            decisions = [compare(*arguments, rival).same, cosines[nearest] >= 0.92]
            decisions += [compare(*arguments).same] if seed == 0 else []
            for tally, served in zip(tallies.values(), decisions, strict=False):
                tally.update(asked=1, served=int(served), wrong=int(served and intents[index] != intents[nearest]))
    print(f"questions.csv, with {FEWEST_CACHED} to {MOST_CACHED} cached, {seeds} seeds")
    for policy, tally in tallies.items():
        served, wrong = share(tally["served"], tally["asked"]), share(tally["wrong"], tally["served"])
        print(f"  {policy}: served {served}, wrong {wrong}")


def verifier_signals(pairs: Iterable[Pair], verifier: Verifier) -> tuple[list[tuple[float, ...]], list[bool]]:
    """The signals and the label of each pair that only the verifier can settle."""
    rows, labels = [], []
    for pair in pairs:
        first, second, found = examine(pair.b, pair.a, verifier)
        if first.words != second.words and all(difference.kind == "substitution" for difference in found):
            there, back = verifier.infer([(first.text, second.text), (second.text, first.text)])
            rows.append(signals(there, back, bool(found)))
            labels.append(pair.same)
    return rows, labels


def fit_weights(verifier: Verifier) -> None:
    from sklearn.linear_model import LogisticRegression

    pairs = chain(read_pairs(OWN_PAIRS), *other_languages().values() if verifier.multilingual else ())
    rows, labels = verifier_signals(pairs, verifier)
    model = LogisticRegression(C=10).fit(rows, labels)
    print(f"from {len(rows)} pairs: weights {model.coef_[0].round(2).tolist()}, bias {model.intercept_[0]:.2f}")


@click.command(help=__doc__)
@click.argument("data", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--seeds", default=3, help="Samples of questions.csv to replay.")
@click.option("--fit", is_flag=True, help="Print the weights for freshgate/core/matching/pairwise.py.")
@click.option("--show", is_flag=True, help="Print the pairs that were decided wrongly.")
def main(data: Path | None, seeds: int, fit: bool, show: bool) -> None:
    settings = load_settings()
    encoder, verifier = load_encoder(settings), load_verifier(settings)
    if fit:
        fit_weights(verifier)
    report_pairs(OWN_PAIRS.name, read_pairs(OWN_PAIRS), encoder, verifier, show)
    for language, pairs in other_languages().items() if verifier.multilingual else ():
        report_pairs(f"other_languages.jsonl, {language}", pairs, encoder, verifier, show)
    report_close_rewordings(encoder, verifier)
    if data:
        report_pairs("pairs.jsonl", read_pairs(data / "pairs.jsonl"), encoder, verifier, show)
    if data and seeds:
        report_traffic(data, seeds, encoder, verifier)


if __name__ == "__main__":
    main()
