"""Keep your OpenAI client and your own retrieval, and change the base URL.

FRESHGATE_URL=http://127.0.0.1:8080 FRESHGATE_KEY=<admin key> python examples/chat.py
"""

import os
import time

import httpx
from openai import OpenAI

URL, KEY = os.environ["FRESHGATE_URL"], os.environ["FRESHGATE_KEY"]
client = OpenAI(base_url=f"{URL}/v1", api_key=KEY, default_headers={"X-Freshgate-Tenant": "example-chat"})
model = client.models.list().data[0].id


def register(version: str) -> None:
    """The text stays with you. The gateway only needs to hear of each new version."""
    path = f"{URL}/v1/tenants/example-chat/sources/shipping.md"
    httpx.put(path, json={"version": version}, headers={"Authorization": f"Bearer {KEY}"}).raise_for_status()


def ask(question: str, customer: str, passage: str, version: str) -> None:
    reply = client.chat.completions.with_raw_response.create(
        model=model,
        messages=[
            {"role": "system", "content": f"Answer from the passage. Don't use the customer's name, {customer}."},
            {"role": "user", "content": f"<passage>\n{passage}\n</passage>\nQuestion: {question}"},
        ],
        extra_body={
            "freshgate": {
                "question": question,
                "sources": [{"id": "shipping.md", "version": version, "text": passage}],
                "volatile": [customer],
            }
        },
    )
    print(f"{reply.headers['X-Freshgate-Cache']}: {reply.parse().choices[0].message.content}")


def wait_until_stored() -> None:
    while httpx.get(f"{URL}/v1/status", headers={"Authorization": f"Bearer {KEY}"}).json()["pending"]:
        time.sleep(0.1)


register("r1")
ask("How long does standard shipping take?", "Customer-1041", "Standard shipping takes 5 working days.", "r1")
wait_until_stored()
ask("How long does standard shipping take?", "Customer-2276", "Standard shipping takes 5 working days.", "r1")
register("r2")
ask("How long does standard shipping take?", "Customer-2276", "Standard shipping takes 3 working days.", "r2")
