from pagestream_server.sessions.turns import Turns


def granted(*turns):
    return [turn.granted.is_set() for turn in turns]


def test_a_small_window_does_not_overtake_a_large_one():
    turns = Turns(slots=100, windows=4)
    first, large, small = turns.ask(60), turns.ask(60), turns.ask(10)
    assert granted(first, large, small) == [True, False, False]
    turns.give_back(first)
    assert granted(large, small) == [True, True]


def test_rows_limit_as_well_as_slots():
    turns = Turns(slots=100, windows=2)
    assert granted(*(turns.ask(1) for _ in range(3))) == [True, True, False]


def test_a_window_larger_than_the_pool_runs_alone():
    turns = Turns(slots=100, windows=4)
    assert granted(turns.ask(500), turns.ask(1)) == [True, False]


def test_leaving_the_queue_lets_the_next_one_in():
    turns = Turns(slots=100, windows=4)
    _, large, small = turns.ask(60), turns.ask(60), turns.ask(10)
    turns.give_back(large)
    assert granted(small) == [True]
    assert not turns.contended


def test_a_turn_grows_only_into_free_slots():
    turns = Turns(slots=100, windows=4)
    turn, _ = turns.ask(30), turns.ask(30)
    assert not turns.grow(turn, 71)
    assert turns.grow(turn, 70)
