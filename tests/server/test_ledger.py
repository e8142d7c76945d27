import json

from pagestream_server.sessions.ledger import Ledger, Position
from pagestream_server.sessions.planner import Plan

FIRST, SECOND = Plan([1, 2], 2, lookahead=3), Plan([3, 4], 4)
AFTER_FIRST = Position(3, 2, 2, "tail")


def halfway():
    ledger = Ledger()
    ledger.dispatch(FIRST, replayable=True)
    ledger.dispatch(SECOND, replayable=True)
    for page in (1, 2):
        ledger.deliver(page, read_by_model=True)
    ledger.land(SECOND)
    return ledger


def test_it_survives_json():
    ledger = halfway()
    ledger.blame()
    assert Ledger.load(json.loads(json.dumps(ledger.dump()))) == ledger


def test_plans_are_kept_until_their_tail_is_durable():
    ledger = halfway()
    assert (ledger.base, ledger.plans) == (Position(), [FIRST, SECOND])
    assert ledger.tail_stored(AFTER_FIRST)
    assert (ledger.base, ledger.plans) == (AFTER_FIRST, [SECOND])


def test_a_tail_is_used_only_if_it_ends_where_the_next_window_starts():
    ledger = halfway()
    assert ledger.rewind(AFTER_FIRST) == AFTER_FIRST
    ledger.deliver(3, read_by_model=True)
    assert ledger.rewind(AFTER_FIRST) == Position(4, 3, 3, None)
    assert not ledger.tail_stored(AFTER_FIRST)


def test_a_page_that_kills_servers_is_replayed_once_then_run_alone_then_condemned():
    ledger = halfway()
    ledger.recover(was_interrupted=True)
    assert ledger.plans == [FIRST, SECOND]
    assert not ledger.is_suspect(3)
    ledger.dispatch(SECOND, replayable=True)
    ledger.recover(was_interrupted=True)
    assert ledger.is_suspect(3)
    assert not ledger.is_condemned(3)
    ledger.dispatch(Plan([3], 3), replayable=True)
    ledger.recover(was_interrupted=True)
    assert ledger.is_condemned(3)
    assert not ledger.is_condemned(4)


def test_an_orderly_stop_blames_no_page():
    ledger = halfway()
    for _ in range(5):
        ledger.recover(was_interrupted=False)
        ledger.dispatch(SECOND, replayable=True)
    assert ledger.crashes == {}
    assert ledger.attempts == {3: 6, 4: 6}
