"""Steps that the tests of re-warming, review and maintenance share."""

from tests.support.gateway import eventually

PARKED = "Where do bicycles go?"


def intent(tenant, intent_id):
    return tenant.call("GET", f"intents/{intent_id}")["intent"]


def pin(tenant, intent_id):
    tenant.call("PATCH", f"intents/{intent_id}", {"pinned": True})


def make_popular(tenant, question, hits):
    """Asks a stored question again, waits until the hits are counted, and returns its intent's id."""
    (intent_id,) = {tenant.ask(question)["cache"]["intent_id"] for _ in range(hits)}
    eventually(lambda: tenant.call("GET", f"intents/{intent_id}")["requests"] > hits)
    return intent_id
