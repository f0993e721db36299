"""From the settings to a generator."""

from freshgate.generation.chat_server import ChatServer
from freshgate.generation.interface import Generator
from freshgate.generation.quoting import QuotingGenerator
from freshgate.generation.settings import UpstreamSettings


def open_generator(settings: UpstreamSettings, secret: bytes) -> Generator:
    """Does no I/O, so the gateway starts while its upstream is down. Tenants' salts are derived from `secret`."""
    if not settings.urls:
        return QuotingGenerator()
    return ChatServer(settings.urls[0], settings, secret)
