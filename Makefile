PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test check install

demo: install  ## ground a real clip
	$(BIN)/artstvg ground "$$($(BIN)/python examples/sample_clip.py)" "a cyclist in a helmet"

# Two workers share the cores, so torch's idle threads must sleep instead of spinning.
# By default the files with the fewest tests, which are the slowest, would be left for last.
test: install
	OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

check: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -e ".[dev]"
	touch $@
