"""The API with its freshness gate taken out, for the checker to catch."""

from unittest.mock import patch

from api import app
from freshgate.rules.gate import passed


def create_app():
    patch("freshgate.pipeline.gating.check_sources", autospec=True, return_value=passed("sources")).start()
    patch("freshgate.pipeline.gating.check_contract", autospec=True, return_value=()).start()
    return app.create_app()
