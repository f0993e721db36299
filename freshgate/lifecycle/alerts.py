"""Reports a material change to the tenant's webhook, signed as the Standard Webhooks specification says."""

import base64
import hmac
import secrets
import time

import aiohttp
import msgspec

from freshgate.control.state import View
from freshgate.errors import UnavailableError
from freshgate.records.upkeep import WEBHOOK_KIND, AnswerChange, Webhook

DEADLINE_SECONDS = 10
_SECRET_PREFIX = "whsec_"


def webhook_of(view: View) -> Webhook | None:
    return view.control.records(WEBHOOK_KIND, Webhook).get(WEBHOOK_KIND)


def new_webhook(url: str) -> Webhook:
    return Webhook(url, _SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode())


def signed_headers(secret: str, message_id: str, body: bytes, now: int) -> dict[str, str]:
    key = base64.b64decode(secret.removeprefix(_SECRET_PREFIX))
    signature = base64.b64encode(hmac.digest(key, f"{message_id}.{now}.".encode() + body, "sha256")).decode()
    return {"webhook-id": message_id, "webhook-timestamp": str(now), "webhook-signature": f"v1,{signature}"}


async def deliver(webhook: Webhook, tenant: str, change: AnswerChange) -> None:
    """The error goes into Temporal's history, so it quotes neither the URL nor the reply."""
    body = msgspec.json.encode({"type": "answer.material_change", "tenant": tenant, "data": change})
    headers = signed_headers(webhook.secret, change.id, body, int(time.time())) | {"content-type": "application/json"}
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(DEADLINE_SECONDS)) as http,
            http.post(webhook.url, data=body, headers=headers, allow_redirects=False) as response,
        ):
            status = response.status
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        raise UnavailableError(f"the webhook failed: {type(error).__name__}") from None
    if status // 100 != 2:
        raise UnavailableError(f"the webhook replied {status}")
