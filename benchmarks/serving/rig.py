"""A gateway in a temporary folder, behind a scripted model that answers from the help desk's articles."""

import asyncio
import json
import random
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil

from benchmarks.serving.load import Reply, post, send_all
from benchmarks.simulation.helpdesk import Article, Question, read_articles, read_questions
from tests.support.gateway import Gateway, running_gateway
from tests.support.scripted_model import ScriptedModel, prompt_text

REFUSAL = "I don't know."
ASIDE = " ... "
"""What stands before it in a question makes a new wording, and has no bearing on the answer."""
_ASKS_FOR_A_GENERAL_ANSWER = re.compile(r'^Questions that people ask.*\n- (".*")$', re.MULTILINE)


class Desk:
    """Answers a question where the prompt holds its article, in new words each time. It gives general answers too."""

    def __init__(self, data: Path) -> None:
        self.questions = read_questions(data, 0)
        self.articles = {article.intent: article for article in read_articles(data)}
        self._intents = {" ".join(each.question.split()): each.intent for each in self.questions}
        self._random = random.Random(0)

    def reply(self, body: dict[str, Any]) -> str:
        passages, _, question = (prompt := prompt_text(body)).rpartition("Question: ")
        if general := _ASKS_FOR_A_GENERAL_ANSWER.search(prompt):
            passages, question = prompt, " ".join(json.loads(general[1]).split())
        article = self.articles.get(self._intents.get(question.rpartition(ASIDE)[2], ""))
        if article is None or article.lead not in passages:
            return REFUSAL
        return " ".join(map(self._random.choice, article.answer)).replace("{fact}", article.facts[0])


def article_text(article: Article) -> str:
    return f"# {article.title}\n\n{article.lead} {article.rule.replace('{fact}', article.facts[0])} {article.tail}"


class Rig:
    def __init__(self, gateway: Gateway, model: ScriptedModel, desk: Desk) -> None:
        self.gateway, self.model, self.desk, self.port = gateway, model, desk, gateway.port

    async def tenant(self, name: str, articles: Sequence[Article] | None = None) -> str:
        """Creates a tenant with the articles, or all of them, and returns an ordinary key."""
        tenant = self.gateway.tenant(name)
        events = [
            {"id": f"article-{number}", "text": article_text(article), "freshness_class": "faq"}
            for number, article in enumerate(self.desk.articles.values() if articles is None else articles)
        ]
        await asyncio.to_thread(tenant.call, "POST", "source-events", {"events": events})
        return str(tenant.new_key())

    async def ask_all(self, key: str, questions: Sequence[Question], connections: int = 1) -> list[Reply]:
        return await send_all(self.port, [ask(key, each.question) for each in questions], connections)

    async def warm(self, key: str, questions: Sequence[Question]) -> None:
        for start in range(0, len(questions), 500):
            await self.ask_all(key, questions[start : start + 500], connections=4)
            await self.settle()

    async def settle(self) -> None:
        while self.status()["pending"]:  # noqa: ASYNC110 - the gateway has no event to wait on
            await asyncio.sleep(0.2)

    def status(self) -> dict[str, Any]:
        return dict(self.gateway.http.get("/v1/status").json())

    @property
    def api(self) -> psutil.Process:
        """The process that serves requests: the largest under Granian's parent."""
        children = psutil.Process(self.gateway.process.pid).children()
        parent = next(child for child in children if child.cmdline()[-1] == "api")
        return max(parent.children(), key=lambda child: child.memory_info().rss)


def ask(key: str, query: str, **fields: Any) -> bytes:
    return post("/v1/answers", key, {"query": query, **fields})


def look_up(key: str, query: str) -> bytes:
    return post("/v1/lookup", key, {"query": query})


@contextmanager
def running_rig(data: Path, **variables: str) -> Iterator[Rig]:
    desk = Desk(data)
    with tempfile.TemporaryDirectory() as folder, ScriptedModel(desk.reply) as model:
        model.keeps_alive = True
        variables |= {"FRESHGATE_UPSTREAM_URL": model.url, "FRESHGATE_UPSTREAM_MODEL": "scripted"}
        with running_gateway(folder, FRESHGATE_LIMITS_REQUESTS_PER_SECOND="1000000", **variables) as gateway:
            yield Rig(gateway, model, desk)
