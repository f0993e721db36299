"""A tenant's source documents. The tenant `_public` holds the explicitly public ones."""

from litestar import delete, get, put
from msgspec import Struct

from api.access import Http, manager
from freshgate.errors import NotFoundError
from freshgate.names import PUBLIC, checked_source_id
from freshgate.records.classes import SourceClass
from freshgate.records.sources import Source
from freshgate.sources.library import Edit, SourceContent

ONE = "/v1/tenants/{tenant:str}/sources/{source_id:path}"


class SourceReply(Struct, kw_only=True, omit_defaults=True):
    id: str
    version: str
    freshness_class: SourceClass
    scopes: tuple[str, ...]
    media: str
    passages: int
    updated_at: float
    text: str | None = None
    changed: bool | None = None

    @classmethod
    def of(cls, source: Source, text: str | None = None, changed: bool | None = None) -> "SourceReply":
        return cls(
            id=source.id,
            version=source.version,
            freshness_class=source.freshness_class,
            scopes=source.scopes,
            media=source.media,
            passages=len(source.passages),
            updated_at=source.updated_at,
            text=text,
            changed=changed,
        )


class SourceList(Struct):
    sources: list[SourceReply]


@put(ONE, tags=["Sources"])
async def put_source(request: Http, tenant: str, source_id: str, data: SourceContent) -> SourceReply:
    """On return the change is durable and in force."""
    access = await manager(request, tenant, create=True, also=(PUBLIC,))
    (edited,) = await access.services.library.edit(tenant, [Edit(source_id[1:], data)])
    assert edited.source is not None
    if edited.changed:
        await access.audit("source.put", edited.source.id, edited.source.version)
    return SourceReply.of(edited.source, changed=edited.changed)


@delete(ONE, tags=["Sources"])
async def delete_source(request: Http, tenant: str, source_id: str) -> None:
    """Succeeds also where the source is already gone, so it is safe to retry."""
    access = await manager(request, tenant, also=(PUBLIC,))
    (edited,) = await access.services.library.edit(tenant, [Edit(source_id[1:], None)])
    if edited.changed:
        await access.audit("source.delete", source_id[1:])


@get(ONE, tags=["Sources"])
async def get_source(request: Http, tenant: str, source_id: str) -> SourceReply:
    access = await manager(request, tenant, also=(PUBLIC,))
    source = await access.services.library.sources.get(tenant, checked_source_id(source_id[1:]))
    if source is None:
        raise NotFoundError(f"tenant {tenant} has no source {source_id[1:]!r}")
    return SourceReply.of(source, source.text)


@get("/v1/tenants/{tenant:str}/sources", tags=["Sources"])
async def list_sources(request: Http, tenant: str) -> SourceList:
    access = await manager(request, tenant, also=(PUBLIC,))
    sources = await access.services.library.sources.values(tenant)
    return SourceList([SourceReply.of(source) for source in sorted(sources, key=lambda source: source.id)])


ROUTES = [put_source, delete_source, get_source, list_sources]
