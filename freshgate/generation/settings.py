"""The `[upstream]` settings."""

from msgspec import Struct


class UpstreamSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    url: str = ""
    """`http(s)://…/v1` or `grpc://host:port`; commas separate replicas. Empty selects the quoting generator."""
    model: str = ""
    max_tokens: int = 512

    @property
    def model_name(self) -> str:
        """The name that answers are stamped with."""
        return self.model or ("tensorrt_llm" if self.url else "freshgate-quote")
