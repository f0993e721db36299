import pytest

from freshgate.config import Settings
from freshgate.stores.lance import Database


@pytest.fixture
async def database(tmp_path):
    return await Database.open(Settings(data_dir=str(tmp_path)))
