#!/usr/bin/env bash
# Installs what is missing for the named jobs: build, demo, node22 and agents (after demo), nats, deploy, test, page, proto, dependencies, dist, bench.
set -euo pipefail
cd "$(dirname "$0")/../.."
source deploy/dev/env.sh
mkdir -p "$DEEDLOG_CACHE"

debian() {
    local missing=() sudo=() package
    # On macOS, Xcode's tools do for building and packing.
    [[ $(uname) == Linux ]] || return 0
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
cargo_packages() { cargo install --quiet --locked --root "$1" "${@:2}"; }
npm_packages() { mkdir -p "$1" && npm install --prefix "$1" --loglevel error --no-audit --no-fund "${@:2}"; }

# Has -lrocksdb take the static library, which spares each command the loading of the shared one.
# That is built for any x86-64, so the file with its CRC32C is compiled again, to use the processor's instruction.
rocksdb() (
    local source
    conda "$1" "$2"
    source=$(cargo metadata --locked --format-version 1 --filter-platform host-tuple |
        grep -oP '[^"]*/librocksdb-sys-[^"/]*(?=/Cargo.toml")')/rocksdb
    cd "$1/lib"
    # The files are links into micromamba's own cache.
    cp librocksdb.a librocksdb-static.a
    if [[ $(uname -m) == x86_64 ]]; then
        c++ -std=c++20 -O2 -fPIC -msse4.2 -DNDEBUG -DROCKSDB_PLATFORM_POSIX -DOS_LINUX \
            -I "$source" -I "$source/include" -c "$source/util/crc32c.cc" -o crc32c.cc.o
        ar rs librocksdb-static.a crc32c.cc.o
    fi
    rm librocksdb.so
    echo 'INPUT(-lrocksdb-static AS_NEEDED(-lsnappy -l:libz.so.1 -lzstd))' >librocksdb.so
)

# Unpacks packages of Debian 14, from the system's own mirror, without adding it to the system's sources.
forky() (
    local mirror package
    # shellcheck disable=SC2016 # apt expands these.
    mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE)' |
        awk '$1 ~ /debian/ && $2 ~ /^(bookworm|trixie|stable|oldstable)$/ && !found++ { print $1 }')
    mkdir -p "$1/apt/lists/partial" && cd "$1/apt"
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] ${mirror:?no Debian mirror is among the sources of apt} forky main" >sources.list
    local apt=(apt-get -qq -o "Dir::Etc::SourceList=$PWD/sources.list" -o Dir::Etc::SourceParts=/dev/null
        -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD" -o "APT::Sandbox::User=$(id -un)")
    "${apt[@]}" update
    "${apt[@]}" download "${@:2}"
    for package in ./*.deb; do dpkg -x "$package" "$1"; done
    rm -r "$1/apt"
)

for job; do
    case $job in
    build)
        debian build-essential clang libclang-dev mold pkg-config
        if [[ $(uname) != Linux ]]; then
            echo "A first build compiles RocksDB, so that it syncs as macOS needs." >&2
        elif command -v micromamba >/dev/null; then
            once rocksdb 'rocksdb=11.8.1 static' rocksdb
        else
            echo "micromamba is not on the PATH, so a first build compiles RocksDB: about 18 minutes on two cores." >&2
        fi
        ;;
    demo)
        debian nats-server curl ca-certificates
        if command -v micromamba >/dev/null; then once tools 'nodejs=22 grpcurl' conda; fi
        command -v npm >/dev/null || debian nodejs npm
        once npm "$(xargs <deploy/dev/npm-packages.txt)" npm_packages
        ;;
    node22)
        # MCP's conformance suite needs it. Debian's is older, so without micromamba npm supplies it.
        if (($(node -p 'parseInt(process.versions.node)') < 22)); then once node22 node@22 npm_packages; fi
        ;;
    nats)
        # That of Debian 12 cannot sync each message.
        debian debian-archive-keyring
        once nats nats-server forky
        ;;
    deploy)
        debian openssl systemd debian-archive-keyring
        # Debian 12 has it only with the server, which would start.
        once promtool promtool forky
        # Debian's Compose is too old for the file. Without micromamba, Docker's own plugin is needed.
        if command -v micromamba >/dev/null; then once compose docker-compose conda; fi
        command -v npm >/dev/null || debian nodejs npm
        once dockerfile dockerfile-utils@0.16.3 npm_packages
        if command -v micromamba >/dev/null; then once actionlint actionlint=1.7 conda; fi
        ;;
    test)
        debian python3-venv chromium firefox-esr fish zsh git libfaketime shellcheck strace openssl openssh-client golang-go golang-golang-x-mod-dev debian-archive-keyring
        # Debian 12 has no witness, and that of Debian 13 cannot cosign.
        once witness torchwood forky
        once py "$(xargs <deploy/dev/python-packages.txt)" pip
        # Debian has no driver for its Firefox.
        if command -v micromamba >/dev/null; then once gecko geckodriver=0.37 conda; else once gecko geckodriver@0.37 cargo_packages; fi
        command -v npm >/dev/null || debian nodejs npm
        once axe axe-core@4.14.1 npm_packages
        # The SQLite server needs the SDK's first major version.
        once py1 'mcp==1.30.0 mcp-server-sqlite==2025.4.25' pip
        ;;
    agents)
        once agents "$(xargs <deploy/dev/coding-agents.txt)" npm_packages
        ;;
    page)
        command -v npm >/dev/null || debian nodejs npm
        web=services/dashboard/web
        [[ $web/node_modules/.package-lock.json -nt $web/package-lock.json ]] || npm ci --prefix $web --loglevel error --no-audit --no-fund
        ;;
    proto)
        command -v npm >/dev/null || debian nodejs npm
        once buf @bufbuild/buf@1.76.0 npm_packages
        ;;
    dependencies)
        if command -v micromamba >/dev/null; then
            once cargo-tools 'cargo-deny=0.19 cargo-machete=0.9' conda
        else
            once cargo-tools 'cargo-deny@0.19 cargo-machete@0.9' cargo_packages
        fi
        ;;
    dist)
        debian patchelf jq python3
        ;;
    bench)
        debian python3-venv postgresql nats-server
        once peers 'umadb==0.7.8 mcp-proxy==0.13.0' pip
        ;;
    *)
        echo "usage: $0 build|demo|node22|agents|nats|deploy|test|page|proto|dependencies|dist|bench..." >&2
        exit 2
        ;;
    esac
done
