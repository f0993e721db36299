"""Runs a prepared model in ONNX Runtime, on CUDA where that works and otherwise on the CPU."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from freshgate.config import Settings
from freshgate.errors import SetupError
from freshgate.models.checkpoint import TOKENIZER
from freshgate.models.graph import INPUT, OUTPUT, Architecture
from freshgate.models.prepared import FINGERPRINT, GRAPH, prepared_folder
from freshgate.models.vectors import Vector

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
_GPU_ROWS = 64

log = logging.getLogger(__name__)


class Model:
    """A graph and its tokenizer. Any number of threads may use it at once."""

    def __init__(self, folder: Path, provider: str, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(folder / GRAPH, options, providers=[provider])
        self.provider: str = self._session.get_providers()[0]
        self.width: int = self._session.get_outputs()[0].shape[1]
        self.fingerprint = (folder / FINGERPRINT).read_text()
        self.tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        self.tokenizer.no_padding()
        self.tokenizer.encode_special_tokens = True  # "[SEP]" in a question is text, not a separator

    def run(self, rows: Sequence[Sequence[int]]) -> Vector:
        """One output for each row of tokens, which the other rows don't affect.

        8-bit products are scaled to the largest value in a call, so on the CPU each row goes alone.
        """
        by_length = defaultdict(list)
        for index, row in enumerate(rows):
            by_length[len(row)].append(index)
        size = _GPU_ROWS if self.provider == CUDA else 1
        outputs = np.empty((len(rows), self.width), np.float32)
        for indexes in by_length.values():
            for start in range(0, len(indexes), size):
                batch = indexes[start : start + size]
                tokens = np.array([rows[index] for index in batch], np.int64)
                outputs[batch] = self._session.run([OUTPUT], {INPUT: tokens})[0]
        return outputs


def load_model(name: str, architecture: Architecture, settings: Settings) -> Model:
    wanted = settings.models

    def load(provider: str, quantized: bool) -> Model:
        folder = prepared_folder(name, architecture, Path(settings.cache_dir).expanduser(), quantized=quantized)
        return Model(folder, provider, wanted.threads)

    # The GPU build lists CUDA even where there is no GPU, so only a session can tell.
    if wanted.device != "cpu" and CUDA in onnxruntime.get_available_providers():
        onnxruntime.preload_dlls()
        model = load(CUDA, quantized=False)
        if model.provider == CUDA:
            return model
        log.warning("onnxruntime-gpu is installed, but CUDA didn't start")
    if wanted.device == "cuda":
        raise SetupError('models.device is "cuda", which needs onnxruntime-gpu in place of onnxruntime, and a GPU')
    return load(CPU, wanted.quantize)
