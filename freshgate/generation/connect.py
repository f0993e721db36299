"""From the settings to a generator."""

from urllib.parse import urlsplit

from freshgate.generation.chat_server import ChatServer
from freshgate.generation.interface import Generator
from freshgate.generation.quoting import QuotingGenerator
from freshgate.generation.replicas import Replicas, Server
from freshgate.generation.settings import UpstreamSettings


def open_generator(settings: UpstreamSettings, secret: bytes) -> Generator:
    """Does no I/O, so the gateway starts while its upstream is down. Tenants' salts are derived from `secret`."""
    if not settings.urls:
        return QuotingGenerator()
    return Replicas({url: _server(url, settings, secret) for url in settings.urls}, settings)


def _server(url: str, settings: UpstreamSettings, secret: bytes) -> Server:
    if urlsplit(url).scheme in ("http", "https"):
        return ChatServer(url, settings, secret)
    from freshgate.generation.triton.server import TritonServer  # gRPC is slow to import

    return TritonServer(url, settings, secret)
