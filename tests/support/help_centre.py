"""A few articles, with rewordings of their questions that any matcher accepts."""

from itertools import product

ARTICLES = {
    "How do I reset my password?": "To reset your password, open the sign-in page and follow the emailed link.",
    "How long does a refund take?": "A refund goes back to the original card and takes five working days.",
    "Can I export my invoices?": "You can export invoices as a spreadsheet from the billing tab.",
    "Which browsers are supported?": "All current desktop browsers are supported, with scripts switched on.",
    "How do I invite a colleague?": "To invite a colleague, enter their address on the members screen.",
}
QUESTIONS = list(ARTICLES)
PASSWORD, REFUND = QUESTIONS[:2]
_OPENINGS = ("Hi, ", "Hello, ", "Hey, ", "Good morning, ", "Hi there, ", "Quick question: ")
_CLOSINGS = ("", " Thanks", " Thank you", " Thanks in advance")


def rewordings(*questions):
    """Distinct for the exact tier, and going round the questions."""
    for closing, opening, question in product(_CLOSINGS, _OPENINGS, questions or QUESTIONS):
        yield f"{opening}{question[0].lower()}{question[1:]}{closing}"


def stock(tenant, *questions, freshness_class="faq"):
    """Publishes the questions' articles, and has the cache learn the questions."""
    questions = questions or QUESTIONS
    for question in questions:
        tenant.put(f"article-{QUESTIONS.index(question)}", ARTICLES[question], freshness_class)
    replies = [tenant.ask(question) for question in questions]
    tenant.gateway.settle()
    return replies
