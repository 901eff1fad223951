#!/usr/bin/env bash
# Packs built binaries, with the libraries that a system may lack, as an archive, a wheel and npm packages. Prints the archive's path.
set -euo pipefail
usage="usage: $0 FOLDER-OF-BINARIES OUTPUT-FOLDER"
mkdir -p "${2:?$usage}"
binaries=$(realpath "$1") output=$(realpath "$2")
cd "$(dirname "$0")/../.."
source deploy/dev/env.sh
programs=(deedlog deedlog-hook deedlog-verify)

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
top=$scratch/top
mkdir -p "$top"/{bin,licenses}

# Copies the licence of the package, conda-forge's or Debian's, that a library is from.
library_licence() {
    local file=${1##*/} prefix=$DEEDLOG_CACHE/rocksdb package unpacked source
    if [[ $1 -ef $prefix/lib/$file ]]; then
        read -r package unpacked < <(jq -r --arg file "lib/$file" \
            'select(.files | index($file)) | "\(.name)-\(.version) \(.extracted_package_dir)"' "$prefix"/conda-meta/*.json)
        case $package in
        libgcc-* | libstdcxx-*) source=("$prefix/share/licenses/gcc-libs/RUNTIME.LIBRARY.EXCEPTION" /usr/share/common-licenses/GPL-3) ;;
        *) source=("$unpacked/info/licenses/.") ;;
        esac
    else
        package=$(dpkg-query --search "*/$file" | cut -d: -f1 | head -1)
        source=("/usr/share/doc/$package/copyright")
    fi
    mkdir -p "$top/licenses/$package" && cp -rL "${source[@]}" "$top/licenses/$package"
}

# Prints the licence of each crate in the programs, and of the C code that it carries.
crate_licences() {
    local folder title
    cargo tree --locked "${programs[@]/#/--package=}" --edges normal,no-proc-macro --prefix none >"$scratch/linked"
    cargo metadata --locked --format-version 1 --filter-platform host-tuple |
        jq -r --rawfile linked "$scratch/linked" '($linked | split("\n")) as $linked
            | .packages[] | select(.source and ("\(.name) v\(.version)" | IN($linked[])))
            | [(.manifest_path | rtrimstr("/Cargo.toml")), "\(.name) \(.version): \(.license // "see below"), \(.repository // "")"] | @tsv' |
        while IFS=$'\t' read -r folder title; do
            printf '\n======== %s\n\n' "$title"
            find "$folder" -maxdepth 4 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) ! -name '*.rs' -exec cat {} +
        done
}

# They go in a folder of their own, since a wheel shares lib with other packages.
add_libraries() {
    local program library
    mkdir -p "$top/lib/deedlog"
    for program in "${programs[@]}"; do
        # An RPATH, unlike a RUNPATH, also serves the libraries' own needs, and comes before LD_LIBRARY_PATH.
        # shellcheck disable=SC2016 # The loader expands it.
        patchelf --force-rpath --set-rpath '$ORIGIN/../lib/deedlog' "$top/bin/$program"
    done
    ldd "${programs[@]/#/$binaries/}" | sed -nE 's/^\s*\S+ => (.*) \(0x[0-9a-f]+\)$/\1/p' |
        grep -Ev '/(libc|libm|libdl|libpthread|librt|libutil)\.so[^/]*$' | sort -u |
        while read -r library; do
            install --mode 644 "$library" "$top/lib/deedlog"
            library_licence "$library"
        done
}

install "${programs[@]/#/$binaries/}" "$top/bin"
if [[ $(uname) == Linux ]]; then
    add_libraries
    oldest=$(objdump --private-headers "$top"/{bin,lib/deedlog}/* | grep -oP ' GLIBC_\K[0-9]+\.[0-9]+' | sort --version-sort | tail -1)
    echo "It needs glibc $oldest or later." >&2
elif otool -L "$top"/bin/* | grep -E '^[[:space:]]' | grep -Ev '^[[:space:]]+(/usr/lib|/System)/'; then
    echo "These libraries are not part of macOS. Build without a prebuilt RocksDB." >&2
    exit 1
else
    oldest=$MACOSX_DEPLOYMENT_TARGET
fi
crate_licences >"$top/licenses/crates.txt"
tar -cf - README.md CHANGELOG.md CONTRIBUTING.md LICENSE docs proto/deedlog deploy/nats deploy/systemd | tar -xf - -C "$top"

version=$("$binaries/deedlog" --version)
python3 deploy/packages/build.py "$top" "${version#* }" "$oldest" "$output"
