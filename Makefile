# Everything goes into .venv and build/. Only missing system packages ever need root.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

BUILD_INPUTS := pyproject.toml CMakeLists.txt \
	$(shell find attacks claims cmake designs enclave-common notebooks runtimes profiles workloads)
CXX_FILES := $(shell find designs enclave-common runtimes tests -name '*.cc' -o -name '*.h')
TEST_PACKAGES := gtest clang fio nbd

.PHONY: demo install test test-build test-packages fuzz lint format clean

demo: install
	$(BIN)/sealbench run quick

install: .venv/installed

test: install test-build .venv/dev-tools
	XDG_CACHE_HOME=build/user XDG_DATA_HOME=build/user $(BIN)/sealbench build
	seq 0 3 | xargs -P 4 -I {} env GTEST_TOTAL_SHARDS=4 GTEST_SHARD_INDEX={} \
		build/sanitized/sealbench-tests --gtest_brief=1
	$(BIN)/pytest --numprocesses=auto --maxprocesses=8 --dist=worksteal

test-build: .venv/dependencies test-packages
	MAKEFLAGS= scripts/test-build

test-packages:
	scripts/system-packages compiler openssl ipsec-mb $(TEST_PACKAGES)

FUZZ_SECONDS ?= 600
FUZZ_DESIGNS ?= $$($(BIN)/python -c 'from sealbench.catalog import catalog; print(*catalog().designs)')
fuzz: install test-build
	scripts/fuzz $(FUZZ_SECONDS) $(FUZZ_DESIGNS)

lint: .venv/dev-tools test-packages
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(CXX_FILES)
	scripts/clang-tidy

format: .venv/dev-tools
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(CXX_FILES)

clean:
	rm -rf .venv build

.venv/dependencies: requirements/run.txt
	PYTHON=$(PYTHON) scripts/system-packages python venv
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -r $<
	touch $@

.venv/dev-tools: requirements/dev.txt .venv/dependencies
	$(BIN)/pip install --quiet --disable-pip-version-check -r $<
	touch $@

.venv/installed: .venv/dependencies $(BUILD_INPUTS)
	scripts/system-packages compiler openssl ipsec-mb
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps --no-build-isolation \
		--config-settings build-dir=build/release --editable .
	touch $@
