# Tools and build output live in a cache outside the checkout; deploy/dev/env.sh says where.
SHELL := /bin/bash
ENV := source deploy/dev/env.sh &&
E2E := services/e2e
PYTEST := "$$DEEDLOG_CACHE/py/bin/pytest"
PAGE := npm --prefix services/dashboard/web run --silent
BUF := "$$DEEDLOG_CACHE/buf/node_modules/.bin/buf"
# A folder of public data sets, for the checks and benchmarks that use them.
DATA ?=

.PHONY: run cluster check test soak lint bench bench-page build dist page snapshots

run:
	@deploy/dev/setup.sh build demo
	@$(ENV) cargo build --locked --workspace --bin deedlog && exec deploy/dev/demo.sh "$$CARGO_TARGET_DIR/debug/deedlog"

cluster:
	@deploy/dev/setup.sh build demo nats
	@$(ENV) cargo build --locked --workspace --bin deedlog && exec deploy/dev/cluster.sh "$$CARGO_TARGET_DIR/debug/deedlog"

build:
	deploy/dev/setup.sh build
	$(ENV) cargo build --locked --release --package deedlog

dist:
	deploy/dev/setup.sh build dist
	$(ENV) cargo build --locked --release --workspace --bin deedlog --bin deedlog-hook --bin deedlog-verify
	$(ENV) rm -rf "$$CARGO_TARGET_DIR/dist" && deploy/dev/pack.sh "$$CARGO_TARGET_DIR/release" "$$CARGO_TARGET_DIR/dist"

# Accepts the interfaces as they now are. The protos' baseline takes only what breaks no client.
snapshots:
	deploy/dev/setup.sh build test proto
	$(ENV) $(BUF) breaking proto --against proto/baseline.binpb && $(BUF) build proto --exclude-source-info --output proto/baseline.binpb
	$(ENV) cargo build --locked --workspace
	$(ENV) UPDATE_SNAPSHOTS=1 $(PYTEST) $(E2E)/api/test_snapshots.py

# Writes the OpenAPI document and the dashboard's built files, which are both committed.
page:
	deploy/dev/setup.sh build page
	$(ENV) cargo build --locked --workspace --bin deedlog && "$$CARGO_TARGET_DIR/debug/deedlog" openapi >docs/openapi.json
	$(ENV) $(PAGE) types && $(PAGE) build

# The quick loop, for after each edit.
check:
	deploy/dev/setup.sh build demo test
	$(ENV) cargo fmt --all --check
	$(ENV) cargo clippy --locked --workspace --all-targets -- -D warnings
	$(ENV) cargo build --locked --workspace --bins --tests
	$(ENV) cargo test --locked --workspace --quiet
	$(ENV) $(PYTEST) $(E2E)/getting_started/test_main_job.py

test:
	deploy/dev/setup.sh build demo node22 agents nats test dist
	$(ENV) cargo build --locked --workspace --bins --tests --examples
	$(ENV) DEEDLOG_PUBLIC_DATA="$(abspath $(DATA))" cargo test --locked --workspace $(if $(DATA),-- --include-ignored)
	$(ENV) DEEDLOG_PUBLIC_DATA="$(abspath $(DATA))" $(PYTEST) --numprocesses 4 $(E2E)

# What `make test` samples, in full. BINARY names another binary than a fresh release build.
soak: $(if $(BINARY),,build)
	deploy/dev/setup.sh demo nats test
	$(ENV) DEEDLOG_BINARY="$(or $(abspath $(BINARY)),$$CARGO_TARGET_DIR/release/deedlog)" $(PYTEST) \
		$(E2E)/faults/test_{soak,syscall_faults,damage,cluster_faults}.py -s --timeout 0 \
		--kills 1000 --faults 0 --cluster-seeds 200 $(ARGS)

lint:
	deploy/dev/setup.sh nats deploy build test page proto dependencies
	$(ENV) cargo fmt --all --check
	$(ENV) cargo deny --locked --log-level error check licenses bans
	$(ENV) cargo machete
	$(ENV) cargo clippy --locked --workspace --all-targets -- -D warnings
	$(ENV) "$$DEEDLOG_CACHE/py/bin/ruff" check . && "$$DEEDLOG_CACHE/py/bin/ruff" format --check .
	$(ENV) "$$DEEDLOG_CACHE/py/bin/mypy" --strict --ignore-missing-imports --cache-dir "$$DEEDLOG_CACHE/mypy" docs/examples deploy/packages services/bench/page.py
	$(ENV) shellcheck --external-sources .ci/run deploy/*/*.sh docs/examples/*.sh
	$(ENV) $(BUF) lint proto && $(BUF) breaking proto --against proto/baseline.binpb
	deploy/dev/lint.sh
	$(ENV) $(PAGE) lint

bench:
	deploy/dev/setup.sh build nats bench
	$(ENV) cargo build --locked --release --workspace
	$(ENV) "$$CARGO_TARGET_DIR/release/deedlog-bench" $(if $(DATA),--data-sets "$(abspath $(DATA))") $(ARGS)

bench-page: build
	deploy/dev/setup.sh test
	$(ENV) "$$DEEDLOG_CACHE/py/bin/python" services/bench/page.py "$$CARGO_TARGET_DIR/release/deedlog" $(ARGS)
