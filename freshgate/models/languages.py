"""Which languages a model reads, and whether a text is in English."""

import re
from functools import cache

from py3langid.langid import MODEL_FILE, LanguageIdentifier
from tokenizers import Tokenizer

_OTHER_SCRIPTS = "человек επειδή لماذا धन्यवाद 그리고 ขอบคุณ"
_ENGLISH_WORD = re.compile(r"\b(?:the|and|you|your|my|how|what|when|where|why|which|who|can|does|with|from|this)\b")
# How far another language must lead English, in log-likelihood. Short English questions often trail a little.
_LEAD, _LEAD_DESPITE_ENGLISH_WORDS = 6, 15


def is_multilingual(tokenizer: Tokenizer) -> bool:
    """A vocabulary made for many languages holds their everyday words whole, or nearly so."""
    pieces = tokenizer.encode(_OTHER_SCRIPTS, add_special_tokens=False)
    words = len(_OTHER_SCRIPTS.split())
    return words <= len(set(pieces.ids)) and len(pieces.ids) <= 2.5 * words  # unknown words all share one id


def is_english_locale(locale: str) -> bool:
    """An empty or undetermined locale leaves the question to the text."""
    return re.split(r"[-_]", locale.lower())[0] in ("en", "und", "")


def looks_english(text: str) -> bool:
    text = text.lower()
    scores: dict[str, float] = dict(language_identifier().rank(text))
    return max(scores.values()) - scores["en"] <= (_LEAD_DESPITE_ENGLISH_WORDS if _ENGLISH_WORD.search(text) else _LEAD)


@cache
def language_identifier() -> LanguageIdentifier:
    return LanguageIdentifier.from_model_file(MODEL_FILE)
