"""Downloads and converts the models once, in a process of its own, before the API and worker both want them."""

import sys

from freshgate.config import load_settings
from freshgate.errors import FreshgateError
from freshgate.models import load_encoder, load_verifier

if __name__ == "__main__":
    try:
        settings = load_settings()
        load_encoder(settings)
        load_verifier(settings)
    except FreshgateError as error:
        sys.exit(str(error))
