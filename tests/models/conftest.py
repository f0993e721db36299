import pytest

from freshgate.config import Settings
from freshgate.models import load_encoder, load_verifier


@pytest.fixture(scope="session")
def encoder():
    return load_encoder(Settings())


@pytest.fixture(scope="session")
def verifier():
    return load_verifier(Settings())
