#!/usr/bin/env bash
# Installs what is missing for the named jobs: build, demo, test.
set -euo pipefail
cd "$(dirname "$0")/../.."
source deploy/dev/env.sh
mkdir -p "$DEEDLOG_CACHE"

debian() {
    local missing=() sudo=() package
    for package; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || sudo=(sudo)
    echo "Installing ${missing[*]}" >&2
    "${sudo[@]}" apt-get update -qq
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# once FOLDER 'WHAT IT HOLDS' COMMAND...: fills a folder of the cache, unless it holds that already.
once() {
    local dir="$DEEDLOG_CACHE/$1" wanted=$2
    shift 2
    [[ $(cat "$dir/.installed" 2>/dev/null) != "$wanted" ]] || return 0
    echo "Installing $wanted" >&2
    # shellcheck disable=SC2086 # The list is meant to be split.
    "$@" "$dir" $wanted
    echo "$wanted" >"$dir/.installed"
}

# micromamba refuses a folder that an interrupted run left behind.
conda() { rm -rf "$1" && micromamba create --quiet --yes --prefix "$1" --channel conda-forge "${@:2}"; }
pip() { python3 -m venv "$1" && "$1/bin/pip" install --quiet "${@:2}"; }
node() { mkdir -p "$1" && npm install --prefix "$1" --loglevel error --no-audit --no-fund "${@:2}"; }

for job; do
    case $job in
    build)
        debian build-essential clang libclang-dev mold
        if command -v micromamba >/dev/null; then
            once rocksdb rocksdb=11.8.1 conda
        else
            echo "micromamba is not on the PATH, so a first build compiles RocksDB: about 18 minutes on two cores." >&2
        fi
        ;;
    demo)
        debian nats-server curl
        if command -v micromamba >/dev/null; then once tools 'nodejs=22 grpcurl' conda; fi
        command -v npm >/dev/null || debian nodejs npm
        once npm "$(xargs <deploy/dev/npm-packages.txt)" node
        ;;
    test)
        debian python3-venv git shellcheck
        once py "$(xargs <deploy/dev/python-packages.txt)" pip
        # The SQLite server needs the SDK's first major version.
        once py1 'mcp==1.30.0 mcp-server-sqlite==2025.4.25' pip
        ;;
    *)
        echo "usage: $0 build|demo|test..." >&2
        exit 2
        ;;
    esac
done
