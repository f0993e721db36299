"""`/dashboard`. Its pages are in `api.dashboard`."""

from litestar import Router

from api.dashboard import intents, login, overview, questions, reviews, rollouts
from api.dashboard.rendering import error_page

_PAGES = [page for module in (login, overview, questions, intents, reviews, rollouts) for page in module.PAGES]

ROUTES = [
    Router("/dashboard", route_handlers=_PAGES, exception_handlers={Exception: error_page}, include_in_schema=False)
]
