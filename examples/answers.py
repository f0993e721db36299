"""Let the gateway retrieve and generate.

FRESHGATE_URL=http://127.0.0.1:8080 FRESHGATE_KEY=<admin key> python examples/answers.py
"""

import os

import httpx

gateway = httpx.Client(
    base_url=os.environ["FRESHGATE_URL"],
    headers={"Authorization": f"Bearer {os.environ['FRESHGATE_KEY']}"},
    timeout=120,
)


def publish(text: str) -> None:
    source = {"text": text, "freshness_class": "faq"}
    gateway.put("/v1/tenants/example-answers/sources/shipping.md", json=source).raise_for_status()


def ask(question: str) -> None:
    body = {"tenant": "example-answers", "query": question, "wait_for_store": True}
    reply = gateway.post("/v1/answers", json=body).raise_for_status().json()
    print(f"{reply['cache']['status']}: {reply['answer']}")


publish("Standard shipping takes 5 working days.")
ask("How long does standard shipping take?")
ask("How long does standard shipping take?")
publish("Standard shipping takes 3 working days.")
ask("How long does standard shipping take?")
