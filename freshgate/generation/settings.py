"""The `[upstream]` settings."""

from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec import Meta, Struct

Flavor = Literal["generic", "openai", "vllm", "sglang", "trtllm-serve", "dynamo", "llama.cpp"]
Count = Annotated[int, Meta(ge=1)]
Seconds = Annotated[float, Meta(gt=0)]


class UpstreamSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    url: str = ""
    """`http(s)://…/v1` or `grpc://host:port`; commas separate replicas. Empty selects the quoting generator."""
    model: str = ""
    max_tokens: Count = 512
    api_key: str = ""
    flavor: Flavor = "generic"
    """Which OpenAI-compatible server this is. `generic` adds no field that a strict server could reject."""
    isolate_tenants: bool = True
    """Keeps tenants from sharing KV blocks. Turn it off only where all tenants trust each other."""
    stream_usage: bool = True
    """Asks for token counts on streamed replies. Turn it off for a server that rejects `stream_options`."""
    tokenizer: str = ""
    """Where Triton's chat template comes from: a Hugging Face repository, a folder or a file."""
    retained_prefix_tokens: Annotated[int, Meta(ge=0)] = 128
    """How much of each prompt's start Triton is asked to keep longest, where its model takes a retention priority."""

    connect_seconds: Seconds = 5.0
    silence_seconds: Seconds = 300.0
    """The longest wait for the next piece of a reply, which is all of it when it isn't streamed."""
    max_concurrency: Count = 256
    """Generations in flight on one replica, from one process."""
    max_queue: Annotated[int, Meta(ge=0)] = 1024
    queue_seconds: Seconds = 30.0

    routing: Literal["prefix", "round-robin"] = "prefix"
    replica_cache_tokens: Count = 500_000
    """About how many prompt tokens one replica keeps in its KV cache."""
    attempts: Count = 3
    """How many replicas one request may try before its first token."""
    breaker_failures: Count = 5
    breaker_seconds: Seconds = 10.0
    health_seconds: Seconds = 5.0

    local_model: str = "HuggingFaceTB/SmolLM2-360M-Instruct"
    """What `freshgate up --local-llm` runs: a Hugging Face repository of the SmolLM2 family."""

    def __post_init__(self) -> None:
        for url in map(urlsplit, self.urls):
            if url.scheme not in ("http", "https", "grpc", "grpcs") or not url.hostname or url.port == 0:
                raise ValueError("each upstream url must look like http(s)://host/v1 or grpc(s)://host:port")
            if url.scheme.startswith("grpc") and not self.tokenizer:
                raise ValueError("Triton applies no chat template: set upstream.tokenizer to the model's tokenizer")
        if not (self.api_key.isascii() and self.api_key.isprintable()):
            raise ValueError("the upstream api_key holds a line break or a character outside ASCII")

    @property
    def urls(self) -> list[str]:
        return [url.strip() for url in self.url.split(",") if url.strip()]

    @property
    def model_name(self) -> str:
        """The name that answers are stamped with."""
        return self.model or ("tensorrt_llm" if self.urls else "freshgate-quote")
