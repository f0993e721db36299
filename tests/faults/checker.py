"""Checks a history against the promises. It is a pure function of the history."""

from bisect import bisect_right
from collections import Counter, defaultdict
from functools import cache
from itertools import accumulate
from math import inf

from msgspec import Struct

from tests.faults.history import POLICY

EXCUSED = {"unreachable", 429, 502, 503, 504}
NEEDED_HITS = [(route, tier) for route in ("answers", "chat", "lookup") for tier in ("exact_hit", "semantic_hit")]
LEAST_HITS = 20


class Violation(Struct, frozen=True):
    kind: str
    detail: str


def check(history):
    timeline = _Timeline(history)
    return [
        *(violation for read in history.reads for violation in _outdated(read, timeline)),
        *_leaked(history.reads, timeline.changes),
        *(Violation("lost", f"the stored answer to {asked!r}") for asked in sorted(history.stored - history.kept)),
        *(
            Violation("hung" if failure.status == "hung" else "error", str(failure))
            for failure in history.failures
            if failure.status not in EXCUSED
        ),
        *(Violation("crashed", name) for name in history.crashes),
        *([Violation("unrecovered", history.unrecovered)] if history.unrecovered else []),
        *_vacuous(history.reads),
    ]


class _Timeline:
    """When each change is certain to have been replaced. Changes that overlap may land in either order."""

    def __init__(self, history):
        self.changes = {change.number: change for change in history.changes}
        self._by_item = defaultdict(list)
        for change in sorted(history.changes, key=lambda change: change.start):
            self._by_item[change.tenant, change.item].append(change)
        self._earliest = {
            key: list(accumulate((change.acknowledged for change in changes[::-1]), min, initial=inf))[::-1]
            for key, changes in self._by_item.items()
        }
        # A change without an acknowledgement has landed by the time that somebody has seen it.
        landed = {change.number: change.acknowledged for change in history.changes}
        for read in history.reads:
            for number in read.seen:
                if number in landed and self.changes[number].acknowledged == inf:
                    landed[number] = min(landed[number], read.end)
        self.replaced = {
            change.number: self.next_acknowledged(change.tenant, change.item, landed[change.number])
            for change in history.changes
        }
        self.absences = cache(self._absences)

    def next_acknowledged(self, tenant, item, after):
        """The first acknowledgement of a change that began after this time."""
        place = bisect_right(self._by_item[tenant, item], after, key=lambda change: change.start)
        return self._earliest.get((tenant, item), [inf])[place]

    def _absences(self, tenant, item, scopes):
        """The spans in which a caller may have been unable to see the item."""
        hiding = (change for change in self._by_item[tenant, item] if not change.shown_to(scopes))
        unwritten = -inf, self.next_acknowledged(tenant, item, -inf)
        return [unwritten, *((change.start, self.replaced[change.number]) for change in hiding)]


def _outdated(read, timeline):
    kind = "lost" if read.route == "record" else "stale"
    quoted = [timeline.changes[number] for number in read.seen if number in timeline.changes]
    for change in quoted:
        if (replaced := timeline.replaced[change.number]) < read.start:
            yield Violation(kind, f"{read} quotes {change}, which was replaced by {replaced}")
    if all(change.item != read.item for change in quoted):
        spans = timeline.absences(read.tenant, read.item, read.scopes)
        if not any(start <= read.end and read.start <= end for start, end in spans):
            yield Violation(kind, f"{read} leaves out an item that its caller could see")
    if read.made is not None and (switched := timeline.next_acknowledged(read.tenant, POLICY, read.made)) < read.start:
        yield Violation(kind, f"{read} is older than the policy version of {switched}")


def _leaked(reads, changes):
    audiences = {}
    for read in reads:
        for number in read.seen:
            change = changes.get(number)
            if change is None or change.tenant != read.tenant or not change.shown_to(read.scopes):
                yield Violation("leaked", f"{read} quotes {change or 'a figure that nobody wrote'}")
        audience = read.tenant, read.scopes
        if read.made is not None and (first := audiences.setdefault(read.made, audience)) != audience:
            yield Violation("leaked", f"{read} is the answer that {first} got")


def _vacuous(reads):
    """A gateway that never hits keeps every other promise."""
    outcomes = Counter((read.route, read.status) for read in reads if read.route != "record")
    if missing := [" ".join(needed) for needed in NEEDED_HITS if not outcomes[needed]]:
        yield Violation("vacuous", f"there was no {', '.join(missing)}")
    if (hits := sum(outcomes[needed] for needed in NEEDED_HITS)) < min(LEAST_HITS, outcomes.total() / 4):
        yield Violation("vacuous", f"only {hits} of {outcomes.total()} answers were hits")
