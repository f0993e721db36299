"""The checker, on made-up histories. Change 1 is acknowledged at time 1, and change 2 runs from 10 to 12."""

import random
from math import inf

import pytest

from tests.faults.checker import NEEDED_HITS, check
from tests.faults.history import POLICY, Change, Failure, History, Read
from tests.faults.nemesis import FAULTS, episodes


def change(number, start, acknowledged=inf, **fields):
    fields = {"tenant": "acme", "item": "refund", **fields}
    return Change(number=number, start=start, acknowledged=acknowledged, **fields)


def read(start, *seen, **fields):
    return Read(**{"tenant": "acme", "item": "refund", "end": start + 0.5, **fields}, start=start, seen=seen)


def kinds(changes=(), reads=(), **fields):
    hits = [read(2, 1, route=route, status=status) for route, status in NEEDED_HITS]
    history = History(changes=[change(1, 0, 1), *changes], reads=[*hits, *reads], **fields)
    return [violation.kind for violation in check(history)]


@pytest.mark.parametrize(
    ("reply", "found"),
    [
        (read(13, 1), ["stale"]),
        (read(13, 1, status="miss"), ["stale"]),
        (read(13, 1, route="record"), ["lost"]),
        (read(13, route="record"), ["lost"]),
        (read(13, 1, item="password"), ["stale"]),
        (read(13, 2), []),
        (read(11, 1, end=30), []),
        (read(11, 2), []),
    ],
)
def test_old_text_is_allowed_only_to_a_request_that_began_before_the_acknowledgement(reply, found):
    assert kinds([change(2, 10, 12)], [reply]) == found


def test_changes_that_overlap_may_land_in_either_order():
    assert kinds([change(2, 10, 12), change(3, 11, 13)], [read(20, 2)]) == []
    assert kinds([change(2, 10, 12), change(3, 12.5, 13)], [read(20, 2)]) == ["stale"]


def test_a_change_that_was_not_acknowledged_may_land_late_or_never_but_not_twice():
    changes = [change(2, 10), change(3, 20, 21)]
    assert kinds(changes, [read(15, 1), read(30, 2)]) == []
    assert kinds(changes, [read(15, 2), read(30, 2)]) == ["stale"]


def test_a_deleted_source_is_gone_until_it_is_written_again():
    changes = [change(2, 10, 12, deletes=True), change(3, 20, 21)]
    assert kinds(changes, [read(11), read(15), read(20.5)]) == []
    assert [kinds(changes, [reply]) for reply in (read(5), read(15, 1), read(22))] == [["stale"]] * 3


def test_a_restricted_source_is_for_its_scopes_alone():
    changes = [change(2, 10, 12, scopes=("staff",))]
    assert kinds(changes, [read(13, 2, scopes=("staff",)), read(13, scopes=("partner",))]) == []
    assert kinds(changes, [read(13, 2, scopes=("partner",))]) == ["leaked"]
    assert kinds(changes, [read(13, scopes=("staff",))]) == ["stale"]


def test_nothing_crosses_tenants():
    assert kinds(reads=[read(3, 1, tenant="globex")]) == ["leaked"]
    assert kinds(reads=[read(3, 1, 77)]) == ["leaked"]
    assert kinds([change(2, 10, 12, tenant="globex")], [read(13, 1)]) == []


def test_one_generation_serves_one_audience():
    assert kinds(reads=[read(3, 1, made=2), read(4, 1, made=2)]) == []
    assert kinds(reads=[read(3, 1, made=2), read(4, 1, made=2, scopes=("staff",))]) == ["leaked"]


def test_a_policy_switch_outdates_what_was_generated_before_it():
    changes = [change(2, 10, 12, item=POLICY)]
    assert kinds(changes, [read(11, 1, made=5), read(13, 1, made=11)]) == []
    assert kinds(changes, [read(13, 1, made=5)]) == ["stale"]


@pytest.mark.parametrize(
    ("status", "found"), [("hung", ["hung"]), (500, ["error"]), (401, ["error"]), (503, []), ("unreachable", [])]
)
def test_a_request_may_be_refused_for_now_but_not_hang_or_break(status, found):
    assert kinds(failures=[Failure(request="POST /v1/answers", status=status, start=3)]) == found


def test_losses_crashes_and_a_failure_to_recover_are_violations():
    assert kinds(stored={"a", "b"}, kept={"a"}) == ["lost"]
    assert kinds(crashes=["worker-1 ended by itself"]) == ["crashed"]
    assert kinds(unrecovered="3 jobs are pending") == ["unrecovered"]


def test_a_run_with_too_few_hits_proves_nothing():
    assert kinds(reads=[read(3, 1, status="miss")] * 20) == ["vacuous"]
    assert [each.kind for each in check(History(changes=[change(1, 0, 1)], reads=[read(2, 1)]))] == ["vacuous"]


@pytest.mark.parametrize("seed", range(5))
def test_a_seed_fixes_a_round_in_which_every_fault_strikes_once(seed):
    groups = episodes(random.Random(seed), 3)
    struck = [(fault, name.partition("-")[0]) for group in groups for fault, name in group]
    assert sorted(struck) == sorted(FAULTS)
    assert groups == episodes(random.Random(seed), 3) != episodes(random.Random(seed + 1), 3)
