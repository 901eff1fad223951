# Tools and build output live in a cache outside the checkout; deploy/dev/env.sh says where.
SHELL := /bin/bash
ENV := source deploy/dev/env.sh &&
E2E := services/cli/tests
PAGE := npm --prefix services/dashboard/web run --silent
# A folder of public data sets, for the checks and benchmarks that use them.
DATA ?=

.PHONY: run cluster test soak lint bench bench-page build page

run:
	@deploy/dev/setup.sh build demo
	@$(ENV) cargo build --locked --workspace --bin deedlog && exec deploy/dev/demo.sh "$$CARGO_TARGET_DIR/debug/deedlog"

cluster:
	@deploy/dev/setup.sh build demo
	@$(ENV) cargo build --locked --workspace --bin deedlog && exec deploy/dev/cluster.sh "$$CARGO_TARGET_DIR/debug/deedlog"

build:
	deploy/dev/setup.sh build
	$(ENV) cargo build --locked --release --package deedlog

# Writes the OpenAPI document and the dashboard's built files, which are both committed.
page:
	deploy/dev/setup.sh build page
	$(ENV) cargo build --locked --workspace --bin deedlog && "$$CARGO_TARGET_DIR/debug/deedlog" openapi >docs/openapi.json
	$(ENV) $(PAGE) types && $(PAGE) build

test:
	deploy/dev/setup.sh build demo node22 test
	$(ENV) DEEDLOG_PUBLIC_DATA="$(abspath $(DATA))" cargo test --locked --workspace
	$(ENV) cargo build --locked --workspace
	$(ENV) DEEDLOG_PUBLIC_DATA="$(abspath $(DATA))" "$$DEEDLOG_CACHE/py/bin/pytest" $(E2E)

# What `make test` samples, in full. BINARY names another binary than a fresh release build.
soak: $(if $(BINARY),,build)
	deploy/dev/setup.sh test
	$(ENV) DEEDLOG_BINARY="$(or $(abspath $(BINARY)),$$CARGO_TARGET_DIR/release/deedlog)" "$$DEEDLOG_CACHE/py/bin/pytest" \
		$(E2E)/test_soak.py $(E2E)/test_syscall_faults.py $(E2E)/test_damage.py -s --timeout 0 --kills 1000 --faults 0 $(ARGS)

lint:
	deploy/dev/setup.sh deploy build test page
	$(ENV) cargo fmt --all --check
	$(ENV) cargo clippy --locked --workspace --all-targets -- -D warnings
	$(ENV) "$$DEEDLOG_CACHE/py/bin/ruff" check . && "$$DEEDLOG_CACHE/py/bin/ruff" format --check .
	$(ENV) "$$DEEDLOG_CACHE/py/bin/mypy" --strict --ignore-missing-imports --cache-dir "$$DEEDLOG_CACHE/mypy" docs/examples services/bench/page.py
	$(ENV) shellcheck --external-sources .ci/run deploy/dev/*.sh
	deploy/dev/lint.sh
	$(ENV) $(PAGE) lint

bench:
	deploy/dev/setup.sh build bench
	$(ENV) cargo build --locked --release --workspace
	$(ENV) "$$CARGO_TARGET_DIR/release/deedlog-bench" $(if $(DATA),--data-sets "$(abspath $(DATA))") $(ARGS)

bench-page: build
	deploy/dev/setup.sh test
	$(ENV) "$$DEEDLOG_CACHE/py/bin/python" services/bench/page.py "$$CARGO_TARGET_DIR/release/deedlog" $(ARGS)
