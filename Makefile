PYTHON ?= python3
BIN := .venv/bin
export PIP_DISABLE_PIP_VERSION_CHECK := 1
# Tests and benchmarks start many interpreters, which would each compile the sources again.
unexport PYTHONDONTWRITEBYTECODE
NATIVE := $(shell find native -type f)
CXX_FILES = $(shell find native tests benchmarks -name '*.cpp' -o -name '*.h')

.PHONY: quickstart test lint format schemas install-check native-check ray-check test-npu benchmarks

quickstart: .venv/installed
	$(BIN)/dnmetis apply scenarios/quickstart.yaml

test: .venv/installed-dev
	$(BIN)/pytest -n auto

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/clang-format --dry-run --Werror $(CXX_FILES)

format:
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format --quiet .
	$(BIN)/clang-format -i $(CXX_FILES)

schemas: .venv/installed
	$(BIN)/python -m dnmetis_orch.report.schemas

native-check: .venv/installed-dev
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/pytest tests/native/check_builds.py

# In namespaces of its own: Ray looks for outside addresses, and must find only loopback.
ISOLATED := unshare --map-root-user --net --pid --fork --mount-proc --kill-child

ray-check: .venv/installed-dev
	$(ISOLATED) $(BIN)/pytest tests/cluster/check_ray.py

# For a host with an NPU. CI runs the same checks with TOOLKIT=emulated.
TOOLKIT ?= auto

test-npu: .venv/installed-dev
	$(BIN)/dnmetis exec tests/npu/host.yaml --var toolkit=$(TOOLKIT) --state-dir build/npu -- \
		$(BIN)/pytest --noconftest -s -v tests/npu/check_npu.py

PHOTOS ?= ../shared/data/imagenet-200

benchmarks: .venv/installed-dev
	status=0; for script in start_up reconcile host_cost python_cost gates; do \
		$(BIN)/python benchmarks/$$script.py || status=1; done; \
	$(BIN)/python benchmarks/images.py $(PHOTOS) || status=1; \
	$(BIN)/python benchmarks/images.py $(PHOTOS) --memory || status=1; \
	$(ISOLATED) $(BIN)/python benchmarks/cluster.py && exit $$status

install-check: .venv/installed-dev
	bash .ci/install-check

.venv/tools:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet 'scikit-build-core>=1.2' 'nanobind>=3.1' cmake ninja
	touch $@

# Without build isolation, a C++ edit rebuilds only what it touches.
INSTALL := PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/pip install --quiet --no-build-isolation

.venv/installed: .venv/tools pyproject.toml $(NATIVE)
	$(INSTALL) -e .
	touch $@

.venv/installed-dev: .venv/tools pyproject.toml $(NATIVE)
	$(INSTALL) --config-settings=cmake.define.DNMETIS_WERROR=ON -e '.[dev]'
	touch $@ .venv/installed
