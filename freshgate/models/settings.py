"""The `[models]` settings."""

from msgspec import Struct


class ModelSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    encoder: str = "Xenova/all-MiniLM-L6-v2"
    verifier: str = "cross-encoder/nli-deberta-v3-xsmall"
