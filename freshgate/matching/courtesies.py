"""Removes greetings, thanks and hesitations, which change no answer but do unsettle the verifier."""

import re
import unicodedata

from freshgate.matching import english

_YOU = r"(?:you|u|someone|somebody|anyone|anybody)"
_TELL = r"(?:tell(?:ing)? me|let(?:ting)? me know|show(?:ing)? me|remind me|explain(?:ing)?(?: to me)?|advise|clarify)"
_QUESTION_FOLLOWS = r"[,:]? (?:(?:if|whether)\b|(?=(?:how|what|when|where|why|which|who)\b))"
_STARTERS = "|".join(sorted(english.QUESTION_WORDS | english.AUXILIARIES | english.CLAUSE_OPENERS))
# "OK button is missing" and "Hello Kitty gift cards" open with no courtesy.
_SENTENCE_FOLLOWS = rf"(?=[,.:;!?]| [–—-]| (?:{_STARTERS}|i|my|we|the|so|just|quick|hi|hey)\b| (?:what|how|where)s\b)"
# Nor is there one in "how do I say thank you" or "what does literally mean".
_NOT_CITED = (
    "".join(f"(?<!\\b{word})" for word in ("say", "word", "spell", "[Tt]ranslate", "[Dd]efine", "of")) + "(?<!:)"
)
_OPENINGS = (
    r"(?:dear|hi|hello|hey) "
    r"(?:(?:customer )?(?:support|service)(?: team)?|help ?desk|sir(?: or madam)?|madam)(?=[,.!:])",
    r"(?:hi|hello|hey|hiya|greetings|good (?:morning|afternoon|evening|day))"
    rf"(?: (?:there|team|all|folks|everyone))?{_SENTENCE_FOLLOWS}",
    r"(?:one|just one|one last|one more|another|last) (?:thing|question)(?=[,.:!])",
    rf"(?:so like|so|ok(?:ay)?|alright|oh|yeah){_SENTENCE_FOLLOWS}",
    r"(?:hi|anyway|btw|by the way|(?:just )?out of (?:curiosity|interest)|excuse me|pardon me)"
    r"\b(?![-'])(?! (?-i:[A-Z]))",
    r"(?:well|right|like|look|yes|also|now|and)(?=,)",
    r"(?:(?:i'?m|i am) )?(?:sorry|apologies)(?: (?:to|for) (?:bother|troubl|disturb|ask)\w*(?: you)?)?"
    r"(?:,? but\b|(?=[,.!]))",
    r"(?:sorry|apologies|forgive me) if this (?:is|has been) [a-z ]{1,30}(?:,? but\b|(?=[,.!]))",
    r"(?:i )?hope (?:you'?re|you are|all is|this finds you) (?:doing )?well\b",
    r"(?:(?:i have|i've got|got|just) )?(?:a |one )?(?:(?:quick|silly|small|simple) )?question(?: for you)?(?=[,.:!])",
    r"(?:just )?(?:a )?quick (?:question|one)\b",
    r"(?:(?:i was|i'?m|i am) )?(?:just )?(?:wondering|curious|checking)(?=[,:])",
    rf"(?:can|could|would) {_YOU} help(?: me)?(?: out)?(?=[,.:?!])",
    rf"(?:i'?d|i would) (?:be grateful|appreciate it) if {_YOU} could {_TELL}{_QUESTION_FOLLOWS}",
    rf"(?:(?:can|could|would|will) {_YOU} (?:mind |possibly |be able to )?)?{_TELL}{_QUESTION_FOLLOWS}",
    rf"(?:do|does|would) {_YOU} (?:happen to )?know{_QUESTION_FOLLOWS}",
    rf"(?:(?:i was|i'?m|i am|i) )?(?:just )?(?:wonder(?:ing|ed)?|curious){_QUESTION_FOLLOWS}",
    rf"(?:i'?d|i would|i) (?:just )?(?:like|love|want|wanted|need) to (?:know|ask|find out){_QUESTION_FOLLOWS}",
    rf"(?:may|can|could) i ask{_QUESTION_FOLLOWS}",
)
_CLOSINGS = (
    r"(?:many )?(?:thanks|thank you|thx|cheers)(?: (?:so|very) much| a lot| a million)?"
    r"(?: in advance| for (?:your|the|any) (?:help|time|assistance))?",
    r"(?:any help (?:is|would be) )?(?:much |greatly )?appreciated",
    r"(?:i'?d |i would |i )?(?:really |greatly )?appreciate (?:it|(?:your|the|any) help)",
    r"(?:kind|best) regards|have a (?:good|great|nice) day",
    r"if you (?:don'?t mind|would|can)|when you (?:get|have) a (?:chance|moment|minute)|then|though",
    rf"(?:(?:can|could) {_YOU} )?(?:help(?: me)?|advise|let me know)",
)
_OPENING = re.compile(rf"(?:{'|'.join(_OPENINGS)})[\s,.:;!?–—-]*", re.IGNORECASE)
_CLOSING = re.compile(
    rf"(?:(?<=[?.!])|[,;]|{_NOT_CITED}(?= thanks| thank you| thx)) ?(?:{'|'.join(_CLOSINGS)})[ .!?]*$", re.IGNORECASE
)
# Lower case only, apart from the first word: "ER" and "Kindly" in mid-sentence are names.
_FILLERS = r"please|pls|plz|kindly|u+m+|u+h+|erm|hm+|actually|basically|honestly|literally"
_FILLER = re.compile(
    rf"(?:(?:^|(?<=[.!?] ))(?i:{_FILLERS})|{_NOT_CITED}(?!(?<=does) \w+ mean),? (?:{_FILLERS})"
    r"|, (?:like|you know|er)(?=,))\b(?!-),?"
)
_EMPHASIS = re.compile(
    r"(?<=\w),? (?:exactly|at all|anyway|by any chance|lol)(?=[?.!]*$)|(?<=\b[Ii]) even\b"
    r"|(?:(?<=\b[Hh]ow)|(?<=\b[Ww]hat)|(?<=\b[Ww]hen)|(?<=\b[Ww]here)) (?:exactly|on earth)\b"
)
_MOST_COURTESIES = 10


def strip_courtesies(text: str) -> str:
    """The question itself, on one line and in its own letter case. A text of nothing but courtesies stays."""
    whole = " ".join(unicodedata.normalize("NFKC", text).replace("’", "'").split())
    bare = whole
    for _ in range(_MOST_COURTESIES):
        opening = _OPENING.match(bare)
        shorter = bare[opening.end() :] if opening else _EMPHASIS.sub("", _FILLER.sub("", bare))
        shorter = _CLOSING.sub("", " ".join(shorter.split()).lstrip(",.!: "))
        if shorter == bare:
            break
        bare = shorter
    return bare if any(map(str.isalnum, bare)) else whole
