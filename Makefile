PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
PRECOMPILE ?= --compile-bytecode
export PYRIGHT_PYTHON_IGNORE_WARNINGS := 1

.PHONY: setup compiled demo test test-slow test-fallback check layers docs pin bench bench-stats bench-grading install-hosts test-hosts test-long-wait demo-local bench-local test-local test-servers

setup: $(READY)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python $(PRECOMPILE) --constraint constraints.txt --editable ".[dev]"
	touch $@

demo: $(READY)
	$(BIN)/skilltrial run checksum --model scripted/careful --model scripted/literal --model scripted/chatty --header all

# Many tests start skilltrial afresh, which is slow where PYTHONDONTWRITEBYTECODE is set.
compiled: $(READY)
	$(BIN)/python -m compileall -q agent cli fixtures/*.py flows harness reports skilltrial

test: compiled
	$(BIN)/pytest --numprocesses auto --dist loadgroup

test-slow: compiled
	$(BIN)/pytest -m slow --numprocesses auto

test-fallback: compiled
	tests/without_namespaces.sh $(BIN)/pytest --numprocesses auto --dist loadgroup

check: $(READY) layers
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright

# import-linter needs a package in one folder, so it is given links, laid out as they are installed.
layers: $(READY)
	rm -rf .tools/layers && mkdir -p .tools/layers/skilltrial
	ln -s $(foreach part,$(wildcard skilltrial/*.py) agent cli fixtures flows harness reports,../../../$(part)) .tools/layers/skilltrial
	cd .tools/layers && ../../$(BIN)/lint-imports --config ../../pyproject.toml

docs: $(READY)
	$(BIN)/python docs/write_commands.py > docs/commands.md
	$(BIN)/python docs/write_causes.py
	$(BIN)/python docs/write_schema.py > docs/trials.schema.json

pin:
	$(BIN)/uv pip compile --quiet pyproject.toml --extra dev --extra local --universal --python-version 3.11 --no-header --no-annotate --output-file constraints.txt

bench-stats: $(READY)
	$(BIN)/python benchmarks/gate_simulation.py
	$(BIN)/python benchmarks/nightly_simulation.py
	$(BIN)/python benchmarks/race_simulation.py
	$(BIN)/python benchmarks/mutation_simulation.py
	$(BIN)/python benchmarks/loop_simulation.py

bench-grading: $(READY)
	$(BIN)/python benchmarks/grading.py --checkouts $(or $(CHECKOUTS),.tools/checkouts)

install-hosts:
	npm install --prefix .tools --no-audit --no-fund --no-update-notifier --save-exact @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4

test-hosts: $(READY) install-hosts
	PATH="$(CURDIR)/.tools/node_modules/.bin:$$PATH" $(BIN)/pytest -m "hosts and not long_wait" --numprocesses auto tests/agent tests/harness/trial tests/test_plugin.py
	PATH="$(CURDIR)/.tools/node_modules/.bin:$$PATH" $(if $(filter Linux,$(shell uname)),tests/only_loopback.sh) \
		$(BIN)/pytest -m hosts tests/harness/suites

test-long-wait: $(READY) install-hosts
	PATH="$(CURDIR)/.tools/node_modules/.bin:$$PATH" $(BIN)/pytest -m long_wait --numprocesses 2 tests/agent/hosts

.tools/promptfoo:
	npm install --silent --no-audit --no-fund --prefix $@ promptfoo@0.121.20

.tools/inspect: | $(READY)
	$(BIN)/uv venv --quiet --python $(BIN)/python $@
	$(BIN)/uv pip install --quiet --python $@/bin/python --compile-bytecode inspect-ai==0.3.299 openai

bench: compiled .tools/promptfoo .tools/inspect
	$(BIN)/python benchmarks/speed.py $(ROWS)
	$(if $(ROWS),,$(BIN)/python benchmarks/interfaces.py)
	$(if $(ROWS),,$(BIN)/python benchmarks/per_trial.py)

.venv/.local: $(READY)
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraint constraints.txt --editable ".[local]"
	touch $@

# The example needs two turns. Small models repeat a failed command, which would fill the default twenty.
.tools/checksum: $(shell find fixtures/examples/checksum -type f)
	rm -rf $@ && mkdir -p .tools && cp -R fixtures/examples/checksum $@
	printf '    max_turns: 4\n' >> $@/apple/evals/trials.yaml

demo-local: .venv/.local .tools/checksum
	$(BIN)/skilltrial run .tools/checksum --config benchmarks/local_models.yaml \
		--model local/HuggingFaceTB/SmolLM2-1.7B-Instruct --header located --header resolved --trials 10

bench-local: .venv/.local .tools/checksum
	$(BIN)/skilltrial run .tools/checksum --config benchmarks/local_models.yaml --header all --trials 20 --seed 1 --direct

test-local: .venv/.local
	$(BIN)/pytest -m local_model tests/agent/providers/test_local.py

.tools/ollama:
	micromamba create --yes --quiet --prefix $(CURDIR)/$@ --channel conda-forge 'ollama=0.24.0=cpu*'

.tools/litellm/bin/litellm: | $(READY)
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .tools/litellm
	$(BIN)/uv pip install --quiet --python .tools/litellm/bin/python 'litellm[proxy]==1.108.36'

.tools/smol.gguf: | .venv/.local
	mkdir -p .tools
	HF_HUB_DISABLE_TELEMETRY=1 $(BIN)/python -c "import shutil; from skilltrial.agent.providers.local import weights; \
		shutil.copy(weights.find_weights('HuggingFaceTB/SmolLM2-135M-Instruct'), '$@')"

test-servers: $(READY) install-hosts .tools/ollama .tools/litellm/bin/litellm .tools/smol.gguf
	tests/only_loopback.sh $(BIN)/pytest -m servers tests/agent/providers/test_real_servers.py
