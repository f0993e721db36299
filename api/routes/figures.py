"""The dashboard's figures, as JSON and as a daily CSV."""

from typing import Annotated

from litestar import Response, get
from litestar.params import Parameter

from api.access import Http, admin, asker
from freshgate.reporting.daily import daily_csv
from freshgate.reporting.overview import Overview, overview
from freshgate.reporting.selection import Period

Days = Annotated[int, Parameter(ge=1, le=366)]


@get("/v1/figures", tags=["Figures"])
async def all_figures(request: Http, period: Period = "week", locale: str | None = None) -> Overview:
    """For all tenants together."""
    return await overview(await admin(request), None, locale, period, questions=True)


@get("/v1/tenants/{tenant:str}/figures", tags=["Figures"])
async def tenant_figures(request: Http, tenant: str, period: Period = "week", locale: str | None = None) -> Overview:
    """Any key of the tenant may read them. Only one with `manage` gets the top intents."""
    access = await asker(request, tenant, create=False)
    return await overview(access.services, tenant, locale, period, questions=not access.key or access.key.manage)


@get("/v1/tenants/{tenant:str}/daily.csv", tags=["Figures"], media_type="text/csv")
async def daily_figures(request: Http, tenant: str, days: Days = 30) -> Response[str]:
    access = await asker(request, tenant, create=False)
    return csv_file(f"{tenant}-daily.csv", await daily_csv(access.services, tenant, days))


def csv_file(name: str, text: str) -> Response[str]:
    return Response(text, media_type="text/csv", headers={"Content-Disposition": f'attachment; filename="{name}"'})


ROUTES = [all_figures, tenant_figures, daily_figures]
