PYTHON ?= $(shell command -v python3.11 || echo python3)
BIN := .venv/bin
# Outside programs that some tests run, each in an environment of its own.
PEERS := $(patsubst tests/requirements/%.txt,.venv-%/ready,$(wildcard tests/requirements/*.txt)) .venv-previous/ready
# The commit of the last release, which the upgrade tests run beside this code.
PREVIOUS_RELEASE := bafe574

# The tests start hundreds of processes, and each would compile its modules anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint peers docs metal bench recordings

demo: .venv/ready
	$(BIN)/ironic-lite demo $(ARGS)

test: .venv/ready-to-test
	$(BIN)/pytest -n 4 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: .venv/ready-to-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/reno -q lint

docs: .venv/ready-to-test
	$(BIN)/sphinx-build -W -q doc doc/_build

peers: $(PEERS)

metal: .venv/ready-to-test
	PYTHONPATH=$(CURDIR) $(BIN)/python devstack/lab/metal.py $(LAB)

tutorial: .venv/ready-to-test
	PYTHONPATH=$(CURDIR):$(CURDIR)/devstack/lab $(BIN)/python devstack/tutorial/follow.py $(LAB)

bench: .venv/ready-to-test .venv-ironic/ready
	$(BIN)/python -m tests.benchmarks.compare $(ARGS)

# RECORDINGS is a directory with a JSON file for each recorded BMC.
recordings: .venv/ready-to-test
	$(BIN)/python -m tests.recordings $(RECORDINGS) $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/ready: setup.cfg requirements.txt | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[cli]'
	touch $@

.venv/ready-to-test: setup.cfg requirements.txt test-requirements.txt doc/requirements.txt | $(BIN)/python
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv --editable '.[cli]' --requirement test-requirements.txt
	touch .venv/ready $@

.venv-%/ready: tests/requirements/%.txt | .venv/ready-to-test
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-$*
	$(BIN)/uv pip install --quiet --python .venv-$* --requirement $<
	touch $@

# Bifrost's wheel has no playbooks, so they come from its source archive.
.venv-bifrost/ready: tests/requirements/bifrost.txt | .venv/ready-to-test
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-bifrost
	$(BIN)/uv pip install --quiet --python .venv-bifrost --requirement $<
	$(BIN)/pip download --quiet --no-deps --no-binary bifrost --dest .venv-bifrost "$$(grep ^bifrost $<)"
	mkdir .venv-bifrost/source
	tar --extract --strip-components 1 --directory .venv-bifrost/source --file .venv-bifrost/bifrost-*.tar.gz
	touch $@

.venv-previous/ready: | .venv/ready-to-test
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-previous
	git archive --prefix=source/ $(PREVIOUS_RELEASE) | tar --extract --directory .venv-previous
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv-previous '.venv-previous/source[mysql,postgresql]'
	touch $@
