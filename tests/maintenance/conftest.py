import pytest
from msgspec.structs import replace

from freshgate.config import load_settings
from freshgate.services import open_services


@pytest.fixture
async def apart(gateway, tmp_path):
    """Services with a LanceDB of their own, so that maintenance can't touch another test's rows."""
    async with open_services(replace(load_settings(gateway.role_env), data_dir=str(tmp_path))) as services:
        yield services
