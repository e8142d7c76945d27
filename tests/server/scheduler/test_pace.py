"""When a page may go unchecked."""

import pytest

from pagestream_server.scheduler.pace import Pace

LONG_JOB = {"document_pages": 1000, "is_urgent": False, "has_room": False}


def held(reading, waiting):
    """A model that has so many requests under way, and so many that wait for checks, from 0 on."""
    pace = Pace(0)
    pace.count(0, reading=reading, waiting=waiting)
    return pace


def test_a_new_server_checks_every_page():
    assert not Pace(0).may_skip(0, **LONG_JOB)


@pytest.mark.parametrize(("reading", "waiting"), [(16, 0), (8, 8), (6, 10)])
def test_a_model_that_is_held_back_a_little_is_checked_for_ever(reading, waiting):
    assert not held(reading, waiting).may_skip(1e6, **LONG_JOB)


def test_a_model_that_only_waits_is_let_go_after_a_minute_and_a_half():
    pace = held(0, 16)
    assert not pace.may_skip(89, **LONG_JOB)
    assert pace.may_skip(91, **LONG_JOB)


@pytest.mark.parametrize(
    "spared", [{"document_pages": 50}, {"is_urgent": True}, {"has_room": True}]
)
def test_a_short_job_a_scanner_and_a_page_with_a_free_worker_are_always_checked(spared):
    assert not held(0, 16).may_skip(1e6, **LONG_JOB | spared)


def test_checks_resume_soon_after_the_waiting_ends_however_long_it_was():
    pace = held(0, 16)
    pace.count(1e6, waiting=-16)
    assert pace.may_skip(1e6 + 1, **LONG_JOB)
    assert not pace.may_skip(1e6 + 10, **LONG_JOB)


def test_short_spells_of_waiting_do_not_add_up():
    pace = Pace(0)
    for start in range(0, 10_000, 100):
        pace.count(start, waiting=16)
        assert not pace.may_skip(start + 60, **LONG_JOB)
        pace.count(start + 60, waiting=-16)


def simulated(model_pages_a_second):
    """Return the pages a second, and the share checked, beside a reader of 4 pages a second.

    The model has 16 places, and a page keeps its place until its check has ended too.
    """
    pace, model_seconds, check_seconds = Pace(0), 16 / model_pages_a_second, 0.25
    places, reader_free_at, pages, checked = [[]] * 16, 0.0, 0, 0
    for tick in range(12_000):
        now = tick / 20
        for at, ends in enumerate(places):
            if len(ends) == 2 and ends[0] <= now:
                pace.count(now, reading=-1, waiting=1)
                ends = ends[1:]
            if len(ends) == 1 and ends[0] <= now:
                pace.count(now, waiting=-1)
                ends = []
            if not ends:
                skips = pace.may_skip(now, **LONG_JOB | {"has_room": reader_free_at <= now})
                reader_free_at = (
                    reader_free_at if skips else max(reader_free_at, now) + check_seconds
                )
                ends = [now + model_seconds, now if skips else reader_free_at]
                pace.count(now, reading=1)
                pages, checked = pages + 1, checked + (not skips)
            places[at] = ends
    return pages / 600, checked / pages


@pytest.mark.parametrize("speed", [1, 4, 8])
def test_a_model_of_up_to_twice_the_readers_speed_loses_no_check(speed):
    assert simulated(speed) == (pytest.approx(min(speed, 4), rel=0.05), 1)


def test_a_far_faster_model_is_let_go_and_the_reader_still_works_all_the_time():
    rate, share = simulated(80)
    assert rate > 5 * 4
    assert rate * share == pytest.approx(4, rel=0.05)
