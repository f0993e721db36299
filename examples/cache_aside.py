"""Keep your whole assistant, and add two calls around it.

FRESHGATE_URL=http://127.0.0.1:8080 FRESHGATE_KEY=<admin key> python examples/cache_aside.py
"""

import os

import httpx

gateway = httpx.Client(
    base_url=os.environ["FRESHGATE_URL"],
    headers={"Authorization": f"Bearer {os.environ['FRESHGATE_KEY']}", "X-Freshgate-Tenant": "example-aside"},
    timeout=120,
)
document: dict[str, str] = {"id": "shipping.md"}


def publish(version: str, text: str) -> None:
    document.update(version=version, text=text)
    gateway.put("/v1/tenants/example-aside/sources/shipping.md", json={"version": version}).raise_for_status()


def your_assistant(question: str) -> tuple[str, list[dict[str, str]]]:
    """Stands for your retrieval and model. It returns the answer, and the sources that the model saw."""
    return document["text"], [document]


def ask(question: str) -> None:
    found = gateway.post("/v1/lookup", json={"query": question}).raise_for_status().json()
    answer = found["answer"]
    if answer is None:
        answer, sources = your_assistant(question)
        if found["ticket"]:
            entry = {"ticket": found["ticket"], "answer": answer, "sources": sources, "wait_for_store": True}
            gateway.post("/v1/entries", json=entry).raise_for_status()
    print(f"{found['cache']['status']}: {answer}")


publish("r1", "Standard shipping takes 5 working days.")
ask("How long does standard shipping take?")
ask("How long does standard shipping take?")
publish("r2", "Standard shipping takes 3 working days.")
ask("How long does standard shipping take?")
