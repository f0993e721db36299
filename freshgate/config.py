"""Settings: `freshgate.toml`, overridden by `FRESHGATE_*` variables.

`port` is `FRESHGATE_PORT`, and `url` under `[upstream]` is `FRESHGATE_UPSTREAM_URL`.
"""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import platformdirs
from msgspec import Meta, Struct, field

from freshgate.errors import SetupError
from freshgate.feedback.settings import FeedbackSettings
from freshgate.generation.settings import UpstreamSettings
from freshgate.models.settings import ModelSettings
from freshgate.records.rollouts import Plan
from freshgate.telemetry.settings import TelemetrySettings

Port = Annotated[int, Meta(ge=1, le=65535)]
Count = Annotated[int, Meta(ge=1)]
Seconds = Annotated[float, Meta(gt=0)]


class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class RedisSettings(Section, frozen=True):
    url: str = ""
    deadline_seconds: Seconds = 2.0


class TemporalSettings(Section, frozen=True):
    address: str = ""
    namespace: str = "default"
    task_queue: str = "freshgate"
    ui_url: str = ""
    pause_schedules: bool = False
    """Creates the Schedules paused. It leaves existing ones as they are."""
    tls: bool = False
    api_key: str = ""
    ca_file: str = ""
    cert_file: str = ""
    key_file: str = ""
    server_name: str = ""


class LanceSettings(Section, frozen=True):
    uri: str = ""
    """A folder or `s3://bucket/path`. Empty means `lancedb` in the data folder."""
    storage_options: dict[str, str] = field(default_factory=dict)
    deadline_seconds: Seconds = 10.0


class Limits(Section, frozen=True):
    body_bytes: Count = 4_000_000
    nesting: Count = 32
    question_chars: Count = 8_000
    source_chars: Count = 1_000_000
    sources_per_tenant: Count = 20_000
    wordings_per_tenant: Count = 1_000_000
    requests_per_second: Count = 10_000
    """For one tenant in one API process."""
    requests_in_flight: Count = 2_000
    outbox_length: Count = 100_000
    decision_days: Count = 30
    mirror_megabytes: Count = 512
    index_cache_megabytes: Count = 768
    lookup_seconds: Seconds = 5.0
    """A lookup that takes longer becomes a model call."""


class Settings(Section, frozen=True):
    host: str = "127.0.0.1"
    port: Port = 8080
    api_processes: Count = 1
    data_dir: str = "freshgate-data"
    cache_dir: str = platformdirs.user_cache_dir("freshgate")
    """Where downloaded servers and prepared models are kept."""
    admin_key: str = ""
    initial_stage: Literal["off", "exact", "shadow", "serve"] = "shadow"
    redis: RedisSettings = RedisSettings()
    temporal: TemporalSettings = TemporalSettings()
    lancedb: LanceSettings = field(default_factory=LanceSettings)
    upstream: UpstreamSettings = field(default_factory=UpstreamSettings)
    models: ModelSettings = field(default_factory=ModelSettings)
    limits: Limits = Limits()
    rollout: Plan = field(default_factory=Plan)
    feedback: FeedbackSettings = field(default_factory=FeedbackSettings)
    telemetry: TelemetrySettings = field(default_factory=TelemetrySettings)

    @property
    def lancedb_uri(self) -> str:
        return self.lancedb.uri or str(Path(self.data_dir, "lancedb").resolve())


def load_settings(environ: Mapping[str, str] = os.environ) -> Settings:
    """Reads the file that `FRESHGATE_CONFIG` names, or `freshgate.toml` where there is one."""
    path = Path(environ.get("FRESHGATE_CONFIG", "freshgate.toml"))
    try:
        wanted = "FRESHGATE_CONFIG" in environ or path.exists()
        values = tomllib.loads(path.read_text(encoding="utf-8-sig")) if wanted else {}
    except (OSError, ValueError) as error:
        raise SetupError(f"can't read {path}: {error}") from error
    try:
        settings = msgspec.convert(_overridden(values, Settings, "FRESHGATE", environ), Settings, strict=False)
    except msgspec.ValidationError as error:
        raise SetupError(f"a setting in {path} or a FRESHGATE_ variable is wrong: {error}") from error
    folders = {name: str(Path(getattr(settings, name)).expanduser()) for name in ("data_dir", "cache_dir")}
    return msgspec.structs.replace(settings, **folders)


def _overridden(values: Any, section: type[Struct], prefix: str, environ: Mapping[str, str]) -> Any:
    if not isinstance(values, dict):
        return values
    for setting in msgspec.structs.fields(section):
        variable = f"{prefix}_{setting.name.upper()}"
        if isinstance(setting.type, type) and issubclass(setting.type, Struct):
            values[setting.name] = _overridden(values.get(setting.name, {}), setting.type, variable, environ)
        elif variable in environ:
            values[setting.name] = environ[variable]
    return values
