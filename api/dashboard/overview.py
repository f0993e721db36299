"""The first page, and its daily CSV."""

import asyncio

from litestar import get

from api.access import Http
from api.dashboard.charts import charts_of
from api.dashboard.rendering import Page, page
from api.dashboard.visits import visitor
from api.routes.figures import Days, csv_file
from freshgate.errors import InvalidInputError
from freshgate.reporting.daily import daily_csv
from freshgate.reporting.overview import overview
from freshgate.reporting.selection import Period


@get("/")
async def overview_page(request: Http, period: Period = "week", locale: str | None = None) -> Page:
    visit = await visitor(request)
    found = await overview(visit.services, visit.tenant, locale, period, questions=visit.manages)
    charts = await asyncio.to_thread(charts_of, found)
    return page("overview", visit, overview=found, period=period, charts=charts)


@get("/daily.csv")
async def daily_file(request: Http, days: Days = 30) -> Page:
    visit = await visitor(request)
    if visit.tenant is None:
        raise InvalidInputError("the daily CSV is for one tenant; name it in `?tenant=`")
    return csv_file(f"{visit.tenant}-daily.csv", await daily_csv(visit.services, visit.tenant, days))


PAGES = [overview_page, daily_file]
