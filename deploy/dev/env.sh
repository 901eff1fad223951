# shellcheck shell=bash
# Source this to build as the Makefile does: with the prebuilt RocksDB and mold, where set-up installed them.
export DEEDLOG_CACHE="${DEEDLOG_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/deedlog}"
export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$DEEDLOG_CACHE/target}"
export PYTHONDONTWRITEBYTECODE=1
PATH="$DEEDLOG_CACHE/tools/bin:$DEEDLOG_CACHE/cargo-tools/bin:$DEEDLOG_CACHE/node22/node_modules/.bin:$DEEDLOG_CACHE/npm/node_modules/.bin:$PATH:/usr/sbin"
if [[ $(uname) == Darwin ]]; then export MACOSX_DEPLOYMENT_TARGET="${MACOSX_DEPLOYMENT_TARGET:-13.0}"; fi

deedlog_flags=()
if command -v mold >/dev/null; then deedlog_flags+=(-C link-arg=-fuse-ld=mold); fi
if [[ -e $DEEDLOG_CACHE/rocksdb/lib/librocksdb.so ]]; then
    export ROCKSDB_LIB_DIR="$DEEDLOG_CACHE/rocksdb/lib"
    # It comes with zstd, which then need not be compiled.
    export ZSTD_SYS_USE_PKG_CONFIG=1 PKG_CONFIG_PATH="$ROCKSDB_LIB_DIR/pkgconfig"
    deedlog_flags+=(-C "link-arg=-Wl,-rpath,$ROCKSDB_LIB_DIR")
fi
export RUSTFLAGS="${deedlog_flags[*]:-}"
