import pytest
from skilltrial.errors import InputError
from skilltrial.flows import api
from skilltrial.harness.settings import Request


async def test_it_gives_frames_inside_a_running_event_loop(apple):
    results = api.run(apple, model=["scripted/careful", "scripted/guesser"], header="located", trials=2, store="kept")
    assert results.cells.set_index("model").rate.to_dict() == {"scripted/careful": 1, "scripted/guesser": 0}
    assert results.trials.outcome.value_counts().to_dict() == {"pass": 2, "fail": 2}
    assert api.load(store="kept").trials.equals(results.trials)


def test_bad_input_is_raised(project_folder):
    with pytest.raises(InputError, match="matches no case"):
        api.run("checksum", case="nothing")


def test_it_takes_every_option_of_the_command():
    assert api.Options.__annotations__.keys() == vars(Request()).keys()
