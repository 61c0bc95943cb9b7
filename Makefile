PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint lock

run: .venv/.run  ## Serve on http://127.0.0.1:8000; pass options as ARGS="--port 9000"
	$(BIN)/softmax serve $(ARGS)

test: .venv/.dev
	$(BIN)/pytest -n 2 $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

lock: $(BIN)/pip  ## Pin the versions again after a change to pyproject.toml
	$(BIN)/pip install --quiet uv
	$(COMPILE) --all-extras --group dev -o requirements/dev.txt
	$(COMPILE) --constraints requirements/dev.txt -o requirements/run.txt

COMPILE = $(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 \
	--no-header --no-annotate

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.%: requirements/%.txt pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --requirement $<
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@
