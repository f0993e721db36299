"""A model as its publisher ships it: a configuration, a tokenizer and safetensors weights."""

import hashlib
from pathlib import Path

import msgspec
from msgspec import Struct, field

from freshgate.errors import SetupError

CONFIG, TOKENIZER, WEIGHTS, POOLING = "config.json", "tokenizer.json", "model.safetensors", "1_Pooling/config.json"


class Config(Struct, frozen=True):
    model_type: str
    hidden_size: int = 0
    num_hidden_layers: int = 0
    num_attention_heads: int = 1
    max_position_embeddings: int = 512
    hidden_act: str = "gelu"
    layer_norm_eps: float = 1e-12
    position_buckets: int = 0
    position_biased_input: bool = True
    share_att_key: bool = False
    conv_kernel_size: int = 0
    id2label: dict[int, str] = field(default_factory=dict)


class Pooling(Struct, frozen=True):
    pooling_mode_cls_token: bool = False


class Checkpoint(Struct, frozen=True):
    folder: Path
    config: Config
    pooling: Pooling

    def fingerprint(self) -> str:
        """Follows the content, so a copy in a folder keeps the vectors that the hub's copy made."""
        digest = hashlib.sha256(msgspec.json.encode([self.config, self.pooling]))
        for name in (TOKENIZER, WEIGHTS):
            with (self.folder / name).open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()[:12]


def fetch_checkpoint(name: str, *, pooled: bool) -> Checkpoint:
    """Reads the folder of that name, or else downloads the model. Only `pooled` models say how they pool."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        folder = _download(name, pooled)
    if missing := [file for file in (CONFIG, TOKENIZER, WEIGHTS) if not (folder / file).is_file()]:
        raise SetupError(f"the model folder {name} has no {' and no '.join(missing)}")
    try:
        config = msgspec.json.decode((folder / CONFIG).read_bytes(), type=Config)
        pooling = (folder / POOLING).read_bytes() if (folder / POOLING).is_file() else b"{}"
        return Checkpoint(folder, config, msgspec.json.decode(pooling, type=Pooling))
    except msgspec.DecodeError as error:
        raise SetupError(f"can't read the configuration of the model {name}: {error}") from error


def _download(name: str, pooled: bool) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        paths = [hf_hub_download(name, file) for file in (CONFIG, TOKENIZER, WEIGHTS, *[POOLING] * pooled)]
    except Exception as error:  # the hub lets its HTTP library's errors through, and has changed that library
        raise SetupError(f"the model {name} is not a folder, and can't be downloaded: {error}") from error
    return Path(paths[0]).parent
