"""The library under the API, the workflows and the worker. It is not a public interface."""

import os

# NumPy's products here are small and run side by side. A pool of BLAS threads spins while it waits, and on a busy
# machine that made them many times slower. The setting is read when NumPy is first imported.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
