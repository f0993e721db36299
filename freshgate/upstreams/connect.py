"""Builds the upstreams that the settings describe, and sends each request to the one that serves its model."""

from collections.abc import AsyncGenerator
from urllib.parse import urlsplit

from freshgate.core.errors import NotFoundError
from freshgate.core.records.generation import Delta, Prompt
from freshgate.core.rules.upstream_choice import UpstreamChoice
from freshgate.core.settings import UpstreamSettings
from freshgate.upstreams.chat_server import ChatServer
from freshgate.upstreams.forwarding import Forwarded, ForwardedReply
from freshgate.upstreams.quoting import QuotingGenerator
from freshgate.upstreams.replicas import Replicas, Server
from freshgate.upstreams.slot_sharing import SlotSharing


class Upstreams:
    """A generator over all upstreams. Each has its own replicas, queue and breakers."""

    def __init__(self, choice: UpstreamChoice, secret: bytes) -> None:
        self.choice = choice
        self._by_name = {name: open_generator(settings, secret) for name, settings in choice.by_name.items()}

    def generate(self, prompt: Prompt) -> AsyncGenerator[Delta]:
        model = prompt.original.model if prompt.original else prompt.model or ""
        return self._by_name[self.name_for(prompt.tenant, model)].generate(prompt)

    def name_for(self, tenant: str, model: str) -> str:
        """Beside named upstreams, the generator that only quotes doesn't answer for a misspelt model."""
        choice = self.choice
        name = choice.name_for(tenant, model)
        if choice.named and not choice.by_name[name].urls and model != choice.default.model_name:
            raise NotFoundError(f"no upstream of this gateway serves the model {model[:200]!r}")
        return name

    async def forward(self, name: str, request: Forwarded) -> ForwardedReply:
        upstream = self._by_name[name]
        if not isinstance(upstream, Replicas) or not self.choice.by_name[name].speaks_http:
            reason = "runs on Triton" if isinstance(upstream, Replicas) else "has no model server (set upstream.url)"
            raise NotFoundError(
                f"/v1/{request.path} isn't available for the model {request.model[:200]!r}: it {reason}"
            )
        return await upstream.forward(request)

    async def close(self) -> None:
        for upstream in self._by_name.values():
            await upstream.close()


def open_generator(settings: UpstreamSettings, secret: bytes) -> Replicas | QuotingGenerator:
    """Opens no connection, so the gateway starts while its upstream is down. `secret` yields the tenants' salts."""
    if not settings.urls:
        return QuotingGenerator()
    return Replicas({url: _server(url, settings, secret) for url in settings.urls}, settings)


def _server(url: str, settings: UpstreamSettings, secret: bytes) -> Server:
    if urlsplit(url).scheme in ("http", "https"):
        server = ChatServer(url, settings, secret)
        return SlotSharing(server) if (settings.flavor, settings.routing) == ("llama.cpp", "prefix") else server
    from freshgate.upstreams.triton.server import TritonServer  # gRPC is slow to import

    return TritonServer(url, settings, secret)
