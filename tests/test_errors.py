import pickle
from pathlib import Path

import pytest
from skilltrial.agent.providers.error_replies import RetryableError
from skilltrial.causes import Cause, Retry
from skilltrial.errors import FixtureError, InputError, MeasurementError


@pytest.mark.parametrize(
    ("error", "text"),
    [
        (InputError("Name a model."), "Name a model."),
        (InputError("unknown key.", file=Path("evals/trials.yaml"), line=3), "evals/trials.yaml:3: unknown key."),
        (FixtureError("no row matches"), "no row matches"),
        (MeasurementError(Cause.HOST_ERROR, "Too large.", retry=Retry.NO), "Too large."),
        (RetryableError(Cause.RATE_LIMIT, "HTTP 429.", 2.5, model="compat/m"), "compat/m: HTTP 429."),
    ],
)
def test_an_error_reaches_another_process_whole(error, text):
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), vars(copy), str(copy)) == (type(error), vars(error), text)


def test_the_table_decides_the_retry_unless_the_raise_does():
    assert MeasurementError(Cause.BAD_KEY, "").retry is Retry.STOP_MODEL
    assert MeasurementError(Cause.BAD_KEY, "", retry=Retry.NO).retry is Retry.NO
