"""The `[models]` settings."""

from typing import Annotated, Literal

from msgspec import Meta, Struct


class ModelSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    encoder: str = "sentence-transformers/all-MiniLM-L6-v2"
    """A BERT sentence encoder: a Hugging Face name or a folder."""
    verifier: str = "cross-encoder/nli-deberta-v3-xsmall"
    """A DeBERTa-v3 model trained for natural language inference: a Hugging Face name or a folder."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    quantize: bool = True
    """Multiply in 8 bits on the CPU. A GPU always runs at full precision."""
    threads: Annotated[int, Meta(ge=1)] = 1
    """CPU threads for one call of a model. Calls from several threads run side by side."""
