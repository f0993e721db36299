"""Replays support questions through the matcher's own functions, with no servers and a scripted model."""

import freshgate  # noqa: F401 - it limits BLAS to one thread, which works only before NumPy loads
