"""Which texts a model can read, judged by how its own tokenizer copes with them."""

import re

from tokenizers import Tokenizer

_WORD = re.compile(r"[^\W\d_]+")
_FOREIGN_WORDS = "человек επειδή لماذا धन्यवाद 그리고 ขอบคุณ"
_ENGLISH_WORD = re.compile(
    "the|and|of|you|your|my|is|are|how|what|when|where|why|which|who|can|could|does|with|for|from|have|has|this"
    "|that|it|not|get|please|need|want"
)


def is_multilingual(tokenizer: Tokenizer) -> bool:
    """A vocabulary made for many languages holds their everyday words whole, or nearly so."""
    pieces = tokenizer.encode(_FOREIGN_WORDS, add_special_tokens=False)
    return len(pieces.ids) <= 2 * len(_FOREIGN_WORDS.split())


def is_english_locale(locale: str) -> bool:
    """An empty or undetermined locale leaves the question to the text."""
    return re.split(r"[-_]", locale.lower())[0] in ("en", "und", "")


def looks_english(text: str, tokenizer: Tokenizer) -> bool:
    words = _WORD.findall(text.lower())
    whole = [word.isascii() and len(tokenizer.encode(word, add_special_tokens=False).ids) == 1 for word in words]
    return sum(whole) >= len(words) * (0.5 if any(map(_ENGLISH_WORD.fullmatch, words)) else 0.75)
