"""Compares verifiers by their time, and by how well they tell paraphrases from look-alikes.

python -m benchmarks.verifiers DATA VERIFIER...

It uses the pairs that the exact checks can't settle, from the project's own set and DATA's pairs.jsonl. Each verifier
gets weights of its own, and every pair is scored by a fit that left it out. The cut is chosen with hindsight.
"""

import time
from pathlib import Path

import click
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict

from benchmarks.pairs import OWN_PAIRS, read_pairs, share, verifier_signals
from benchmarks.simulation.runs import Table
from freshgate.core.settings import ModelSettings, Settings
from freshgate.models.loading import load_verifier

LOOK_ALIKES_SERVED = 0.05


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("names", nargs=-1, required=True)
def main(data: Path, names: tuple[str, ...]) -> None:
    pairs, rows = read_pairs(OWN_PAIRS) + read_pairs(data / "pairs.jsonl"), []
    for name in names:
        verifier, started = load_verifier(Settings(models=ModelSettings(verifier=name))), time.thread_time()
        signals, labels = verifier_signals(pairs, verifier)
        milliseconds, same = 1000 * (time.thread_time() - started) / len(labels), np.array(labels)
        scores = cross_val_predict(LogisticRegression(C=10), signals, same, cv=10, method="decision_function")
        served = int((scores[same] > np.quantile(scores[~same], 1 - LOOK_ALIKES_SERVED)).sum())
        rows.append((name, f"{milliseconds:.0f} ms", share(served, same.sum()), f"{roc_auc_score(same, scores):.3f}"))
    click.echo(Table(("Verifier", "A pair", f"Paraphrases at {LOOK_ALIKES_SERVED:.0%} of look-alikes", "AUC"), rows))


if __name__ == "__main__":
    main()
