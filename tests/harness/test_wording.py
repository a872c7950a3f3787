from skilltrial.harness.wording import percent, rate_with_interval


def test_an_interval_never_rounds_to_certainty():
    assert rate_with_interval(1000, 1000) == "100% (99-100) 1000/1000"
    assert rate_with_interval(0, 1000) == "0% (0-1) 0/1000"


def test_a_rare_failure_is_not_rounded_away():
    assert [percent(rate) for rate in (0, 0.001, 0.5, 0.999, 1)] == ["0%", "<1%", "50%", ">99%", "100%"]
