import subprocess
import sys
import textwrap

import pytest
import skilltrial
from skilltrial.flows import api


def python(program):
    done = subprocess.run([sys.executable, "-c", textwrap.dedent(program)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


async def test_it_gives_frames_inside_a_running_event_loop(apple):
    results = api.run(apple, model=["scripted/careful", "scripted/guesser"], header="located", trials=2, store="kept")
    assert results.cells.set_index("model").rate.to_dict() == {"scripted/careful": 1, "scripted/guesser": 0}
    assert results.trials.outcome.value_counts().to_dict() == {"pass": 2, "fail": 2}
    assert api.load(store="kept").trials.equals(results.trials)


def test_the_root_has_the_public_names_and_imports_them_only_when_asked(project_folder):
    loaded = python("import sys, skilltrial; print(*sys.modules)")
    assert not [name for name in loaded if name.startswith(("skilltrial.", "pydantic", "pandas", "prefect"))]
    assert all(getattr(skilltrial, name) for name in skilltrial.__all__)
    assert (skilltrial.run, skilltrial.load) == (api.run, api.load)
    assert issubclass(skilltrial.InputError, skilltrial.SkilltrialError)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"case": "nothing"}, "matches no case"),
        ({"modle": "scripted/careful"}, "Did you mean 'model'"),
        ({"drop": 0.1}, "no option 'drop'"),
        ({"trials": "many"}, "trials many"),
        ({"model": 5}, "models 5"),
        ({"model": {"compat/x": {"base_url": "http://127.0.0.1"}}}, "only named"),
        ({"model": "scripted/careful", "models": "scripted/literal"}, "twice"),
        ({"dask": "tcp://127.0.0.1:8786"}, "flow"),
    ],
)
def test_bad_input_is_raised(project_folder, options, said):
    with pytest.raises(skilltrial.InputError, match=said):
        skilltrial.run("checksum", **options)


def test_a_gate_returns_its_verdict(gate, edit):
    edit("skills/apple/scripts/checksum.sh", "sha256sum", "md5sum")
    verdict = skilltrial.gate("skills", base="main", model="scripted/careful").verdict
    assert (verdict.status, verdict.exit_code) == ("regression", 1)


def test_a_second_run_records_the_new_commit(gate, git, commit, edit):
    from skilltrial.harness.store import Store

    for word in "Reply", "Answer":
        edit("skills/apple/SKILL.md", "\n\n", f"\n\n{word}. ")
        commit()
        skilltrial.run("skills", trials=1)
        with Store(api.DEFAULT_STORE) as store:
            [version] = store.run().plan.versions.values()
        assert version.git_commit == git("rev-parse", "HEAD").strip()


@pytest.mark.skipif(sys.platform != "linux", reason="reads prctl")
def test_a_call_leaves_the_process_as_it_was(project_folder):
    program = """
        import ctypes, gc, logging, os, resource, signal, sys, tempfile, threading, psutil, pandas, skilltrial

        resource.setrlimit(resource.RLIMIT_NOFILE, (1000, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))

        def state():
            return {
                "environment": dict(os.environ),
                "dumpable": ctypes.CDLL(None).prctl(3, 0, 0, 0, 0),
                "files": resource.getrlimit(resource.RLIMIT_NOFILE),
                "signals": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGCHLD)],
                "children": psutil.Process().children(),
                "descriptors": psutil.Process().num_fds(),
                "folders": (os.getcwd(), tempfile.gettempdir()),
                "logging": (logging.root.handlers[:], logging.root.level),
                "gc": gc.get_threshold(),
                "blocked": [name for name, module in sys.modules.items() if module is None],
            }

        before = state()
        for _ in range(2):
            assert skilltrial.run("checksum", trials=2).verdict.status == "pass"
        print(*(name for name, value in state().items() if value != before[name]))
    """
    assert python(program) == []


def test_ctrl_c_stops_the_trials_and_keeps_what_was_done(project_folder):
    program = """
        import os, signal, skilltrial
        from skilltrial.agent.scripted.server import ScriptedServer

        def model(request):
            if "checksum.sh" in request.text("user") and not sent:
                sent.append(os.kill(os.getpid(), signal.SIGINT))
            return server.models["careful"](request)

        signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background starts with it ignored
        sent = []
        with ScriptedServer({"m": model}).in_thread() as server:
            try:
                skilltrial.run("checksum", model="compat/m", base_url=server.url, trials=200, concurrency=1)
            except KeyboardInterrupt:
                print(skilltrial.load().verdict.exit_code, len(skilltrial.load().trials) < 200)
    """
    assert python(program) == ["130", "True"]


def test_options_take_tuples_and_paths(project_folder):
    results = skilltrial.run(
        "checksum", model=("scripted/careful",), header={"resolved"}, trials=1, store=project_folder / "x"
    )
    assert results.cells.passed.tolist() == [1]
    with pytest.raises(skilltrial.InputError, match="argument of its own"):
        skilltrial.run(["checksum"])
