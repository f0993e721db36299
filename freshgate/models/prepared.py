"""Turns a checkpoint into a graph once, and keeps it in the cache folder for every process to load."""

import hashlib
import logging
import shutil
from pathlib import Path

from filelock import FileLock
from safetensors import SafetensorError
from tokenizers import Tokenizer

from freshgate.errors import SetupError
from freshgate.models.checkpoint import TOKENIZER, fetch_checkpoint
from freshgate.models.graph import Architecture, Graph

GRAPH, FINGERPRINT = "graph.onnx", "fingerprint"
_FORMAT = 1  # raise it when a graph is written differently

log = logging.getLogger(__name__)


def prepared_folder(name: str, architecture: Architecture, cache_dir: Path, *, quantized: bool) -> Path:
    """The folder appears whole or not at all, so one that exists is used with no lock and no network."""
    key = hashlib.sha256(f"{architecture.model_type} {_origin(name)}".encode()).hexdigest()[:12]
    folder = cache_dir / "models" / f"{Path(name).name}-{key}-{'int8' if quantized else 'float32'}-v{_FORMAT}"
    if folder.exists():
        return folder
    try:
        with FileLock(f"{folder}.lock"):
            if not folder.exists():
                log.info("Preparing the model %s", name)
                partial = Path(f"{folder}.partial")
                shutil.rmtree(partial, ignore_errors=True)
                _prepare(name, architecture, partial, quantized)
                partial.rename(folder)
    except OSError as error:
        raise SetupError(f"can't prepare the model {name} in {folder.parent}: {error}") from error
    return folder


def _origin(name: str) -> str:
    """Changes when a local model's files do. A hub model stays as it was first downloaded."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        return name
    files = sorted(file for pattern in ("*.json", "*/*.json", "*.safetensors") for file in folder.glob(pattern))
    return repr([(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in files])


def _prepare(name: str, architecture: Architecture, folder: Path, quantized: bool) -> None:
    checkpoint = fetch_checkpoint(name, pooled=architecture.pooled)
    config = checkpoint.config
    if (config.model_type, config.hidden_act) != (architecture.model_type, "gelu"):
        raise SetupError(
            f"the model {name} is a {config.model_type} with {config.hidden_act}, "
            f"where a {architecture.model_type} with gelu is needed"
        )
    folder.mkdir()
    try:
        architecture.write(Graph(checkpoint, architecture.weight_prefix, quantized=quantized), folder / GRAPH)
    except KeyError as error:
        raise SetupError(f"the model {name} lacks the weights {error}") from error
    except (SafetensorError, TypeError) as error:
        raise SetupError(f"can't read the weights of the model {name}: {error}") from error
    try:
        Tokenizer.from_file(str(checkpoint.folder / TOKENIZER)).save(str(folder / TOKENIZER), pretty=False)
    except Exception as error:  # the library raises nothing narrower
        raise SetupError(f"can't read the tokenizer of the model {name}: {error}") from error
    (folder / FINGERPRINT).write_text(checkpoint.fingerprint())
