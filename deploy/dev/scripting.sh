# shellcheck shell=bash
# What demo.sh and cluster.sh share.

fail() {
    echo "error: $*" >&2
    exit 1
}

need() {
    local program
    for program; do
        command -v "$program" >/dev/null || fail "$program is missing; run deploy/dev/setup.sh demo"
    done
}

# await PID COMMAND...: waits until the command succeeds. Fails if the process ends, or after a minute.
await() {
    for _ in {1..600}; do
        kill -0 "$1" 2>/dev/null || return 1
        if "${@:2}" &>/dev/null; then return 0; fi
        sleep 0.1
    done
    return 1
}

# Prints its arguments as a command that can be pasted into a shell.
quoted() {
    local word words=()
    for word; do
        if [[ $word =~ ^[[:alnum:]_./:=@-]+$ ]]; then words+=("$word"); else words+=("'${word//\'/\'\\\'\'}'"); fi
    done
    echo "${words[*]}"
}

json() { node -p 'JSON.stringify(process.argv[1])' "$1"; }
