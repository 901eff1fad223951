#!/usr/bin/env bash
# Checks each file of deploy/ with its own tool. It needs no Docker engine, and no running systemd.
set -euo pipefail
cd "$(dirname "$0")/../.."
source deploy/dev/env.sh
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

export NATS_{ROUTE,MEMBER,DASHBOARD,EXAMPLE}_PASSWORD=unused
openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=unused -keyout "$scratch/key.pem" -out "$scratch/cert.pem" 2>/dev/null
for config in deploy/nats/server*.conf; do
    NATS_NAME=n1 NATS_LISTEN=127.0.0.1:4222 NATS_ROUTE_LISTEN=127.0.0.1:6222 NATS_ROUTES='[]' NATS_STORE_DIR="\"$scratch\"" \
        NATS_CA_FILE="\"$scratch/cert.pem\"" NATS_CERT_FILE="\"$scratch/cert.pem\"" NATS_KEY_FILE="\"$scratch/key.pem\"" \
        "$DEEDLOG_CACHE/nats/usr/sbin/nats-server" -t --config "$config"
done

# The programs that the units start must exist, so they are checked under a root that has stand-ins.
for program in /usr/local/bin/deedlog /usr/sbin/nats-server /bin/kill; do install -D /bin/true "$scratch$program"; done
install -D --target-directory "$scratch/etc/systemd/system" --mode 644 deploy/systemd/*.service
mkdir -p "$scratch/usr/lib/systemd" && cp -r /lib/systemd/system "$scratch/usr/lib/systemd/"
units=(deploy/systemd/*.service)
# A misspelt key is only a warning to it.
if ! findings=$(systemd-analyze verify --root "$scratch" --man=no "${units[@]##*/}" 2>&1) || [[ $findings ]]; then
    echo "$findings" >&2
    exit 1
fi

compose=("$DEEDLOG_CACHE/compose/bin/docker-compose")
[[ -x ${compose[0]} ]] || compose=(docker compose)
"${compose[@]}" --file deploy/docker/compose.yaml config --quiet
"$DEEDLOG_CACHE/dockerfile/node_modules/.bin/dockerfile-utils" lint deploy/docker/Dockerfile

"$DEEDLOG_CACHE/promtool/usr/bin/promtool" check rules --lint-fatal deploy/prometheus/alerts.yml
"$DEEDLOG_CACHE/promtool/usr/bin/promtool" test rules deploy/prometheus/alerts.test.yml

# Without micromamba, it must be on the PATH.
PATH="$DEEDLOG_CACHE/actionlint/bin:$PATH" actionlint .github/workflows/*.yml
