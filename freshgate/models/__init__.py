"""The encoder and the verifier. Their libraries are imported on loading, so that reading settings stays quick."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from freshgate.config import Settings
    from freshgate.models.encoder import Encoder
    from freshgate.models.verifier import Verifier

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def load_encoder(settings: Settings) -> Encoder:
    """Blocks. The first call downloads and prepares the model; later ones need no network."""
    from freshgate.models.bert import BERT
    from freshgate.models.encoder import Encoder
    from freshgate.models.runtime import load_model

    return Encoder(load_model(settings.models.encoder, BERT, settings))


def load_verifier(settings: Settings) -> Verifier:
    """Blocks. The first call downloads and prepares the model; later ones need no network."""
    from freshgate.models.deberta import DEBERTA
    from freshgate.models.runtime import load_model
    from freshgate.models.verifier import Verifier

    return Verifier(load_model(settings.models.verifier, DEBERTA, settings))
