"""Sources whose figures identify a change, and answers that tell what they were built from, and when."""

import re
import time

from tests.support.help_centre import rewordings

ARTICLES = {
    "password": ("How do I reset my password?", "The emailed link to reset a password works for {} minutes."),
    "refund": ("How long does a refund take?", "A refund reaches the original card within {} hours."),
    "invoices": ("Can I export my invoices?", "The billing tab can export {} invoices as a spreadsheet."),
    "colleague": ("How do I invite a colleague?", "The members screen can invite a colleague, up to {} times."),
}
REWORDINGS = {item: list(rewordings(question)) for item, (question, _) in ARTICLES.items()}

# The time is spelled in letters, since a figure that no passage supports would keep the answer from being stored.
_DIGITS, _LETTERS = "0123456789", "bcdfghjklm"
_SPELLED, _READ = str.maketrans(_DIGITS, _LETTERS), str.maketrans(_LETTERS, _DIGITS)
_ANSWER = re.compile(r"On the (\w+) question\. (.*) Noted as (\w+)\.", re.DOTALL)


def question(item):
    return ARTICLES[item][0]


def text(item, number):
    return ARTICLES[item][1].format(number)


def figures(words):
    return tuple(map(int, re.findall(r"\d+", words)))


def answer(asked, passages):
    """Quotes every passage, so whatever reached the model shows in the answer."""
    item = next(item for item in ARTICLES if item in asked)
    quoted = " ".join(passages) or "Write to the help desk."
    return f"On the {item} question. {quoted} Noted as {str(time.monotonic_ns()).translate(_SPELLED)}."


def parse(answer):
    """The item that an answer is about, the changes that it quotes, and when it was generated."""
    item, quoted, made = _ANSWER.fullmatch(answer).groups()
    return item, figures(quoted), int(made.translate(_READ)) / 1e9
