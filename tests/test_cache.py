from context_mode.cache import MOST_CHARACTERS, Cache


def test_the_oldest_go_first_but_the_two_values_of_one_request_stay_however_large():
    cache, values = Cache(), {key: object() for key in ("older", "request", "ledger")}
    for key, value in values.items():
        cache.put(key, value, MOST_CHARACTERS)
    assert [cache.borrow(key, bool) for key in values] == [None, values["request"], values["ledger"]]
