"""llama.cpp's server, on the CPU."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import httpx

from freshgate.stack.ports import LOOPBACK
from freshgate.stack.process import Child
from freshgate.stack.provision import conda_environment


def install_llama(cache_dir: Path) -> Path:
    return conda_environment("llama", cache_dir) / "bin" / "llama-server"


def llama_server(program: Path, model: Path, options: Sequence[str], port: int) -> Child:
    address = f"http://{LOOPBACK}:{port}"
    argv = [str(program), "--model", str(model), "--host", LOOPBACK, "--port", str(port), "--no-webui", "--no-slots"]
    # On a CPU, attention over a 32-bit cache is several times as fast as the defaults.
    argv += ["--flash-attn", "off", "--cache-type-k", "f32", "--cache-type-v", "f32", *options]
    return Child(name="llama", argv=argv, address=address, ports=(port,), ready=partial(_has_loaded, address))


def _has_loaded(address: str) -> bool:
    try:
        return httpx.get(f"{address}/health", timeout=1, trust_env=False).is_success
    except httpx.HTTPError:
        return False
