import subprocess
import sys

import httpx
from skilltrial.agent.scripted.server import ScriptedServer


def ask(url):
    body = {"model": "careful", "messages": [{"role": "user", "content": 'Reply with "pong"'}]}
    return httpx.post(f"{url}/chat/completions", json=body, trust_env=False).json()["choices"][0]["message"]["content"]


def test_the_server_runs_in_a_thread():
    with ScriptedServer().in_thread() as server:
        assert ask(server.url) == "pong"


def test_the_server_runs_as_a_program():
    with subprocess.Popen([sys.executable, "-m", "skilltrial.agent.scripted"], stdout=subprocess.PIPE) as program:
        try:
            assert ask(program.stdout.readline().decode().strip()) == "pong"
        finally:
            program.terminate()
