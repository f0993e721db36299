"""The connection to Temporal, with payloads as plain JSON that decodes into Structs."""

from typing import Any

import msgspec
from temporalio.api.common.v1 import Payload
from temporalio.client import Client
from temporalio.common import SearchAttributeKey, SearchAttributePair, TypedSearchAttributes
from temporalio.converter import (
    BinaryNullPayloadConverter,
    CompositePayloadConverter,
    DataConverter,
    EncodingPayloadConverter,
)

from freshgate.config import TemporalSettings
from freshgate.errors import SetupError

TENANT = SearchAttributeKey.for_keyword("Tenant")
FRESHNESS_CLASS = SearchAttributeKey.for_keyword("FreshnessClass")


class _StructConverter(EncodingPayloadConverter):
    @property
    def encoding(self) -> str:
        return "json/plain"

    def to_payload(self, value: Any) -> Payload:
        return Payload(metadata={"encoding": self.encoding.encode()}, data=msgspec.json.encode(value))

    def from_payload(self, payload: Payload, type_hint: type | None = None) -> Any:
        return msgspec.json.decode(payload.data, type=type_hint or Any)


class _PayloadConverter(CompositePayloadConverter):
    def __init__(self) -> None:
        super().__init__(BinaryNullPayloadConverter(), _StructConverter())


CONVERTER = DataConverter(payload_converter_class=_PayloadConverter)


async def connect(settings: TemporalSettings, *, lazy: bool = False) -> Client:
    """A lazy client connects on first use, so the API starts with Temporal down. A worker can't use one."""
    if not settings.address:
        raise SetupError("FRESHGATE_TEMPORAL_ADDRESS is not set; `freshgate up` starts a Temporal by itself")
    return await Client.connect(
        settings.address,
        namespace=settings.namespace,
        data_converter=CONVERTER,
        tls=settings.tls or bool(settings.api_key),
        api_key=settings.api_key or None,
        lazy=lazy,
    )


def search_attributes(tenant: str, freshness_class: str = "") -> TypedSearchAttributes:
    values = {TENANT: tenant, FRESHNESS_CLASS: freshness_class}
    return TypedSearchAttributes([SearchAttributePair(key, value) for key, value in values.items() if value])
