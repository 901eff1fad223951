#!/usr/bin/env bash
# Runs three nats-servers, a leader, a follower and two gateways, all in a scratch folder and on free
# ports of loopback, under the permissions of deploy/nats. It stays up until Ctrl-C.
set -euo pipefail
binary=$(realpath "${1:?usage: $0 PATH-OF-DEEDLOG}")
cd "$(dirname "$0")/../.."
source deploy/dev/env.sh
source deploy/dev/scripting.sh
PATH=$DEEDLOG_CACHE/nats/usr/sbin:$PATH
need nats-server node mcp-server-filesystem

scratch=$(mktemp -d -t deedlog-cluster.XXXXXX)
export XDG_STATE_HOME=$scratch/state
declare -A pids
started=()

clean_up() {
    trap '' INT TERM HUP PIPE
    set +e
    # The last goes first, so that each can still reach what it writes to.
    for name in "${started[@]}"; do kill "${pids[$name]}" && wait "${pids[$name]}"; done 2>/dev/null
    rm -rf "$scratch"
}
trap clean_up EXIT
trap 'exit 0' INT TERM HUP

# start NAME 'WHAT IT LOGS WHEN READY' COMMAND...: in a session of its own, which Ctrl-C does not reach.
start() {
    setsid "${@:3}" &>"$scratch/$1.log" &
    pids[$1]=$! started=("$1" "${started[@]}")
    await $! grep -q "$2" "$scratch/$1.log" || fail "$1 did not start: $(<"$scratch/$1.log")"
}
# nats-server reads a password that begins with a digit as a number.
password() { node -p '"p" + crypto.randomBytes(16).toString("hex")'; }
on_leader() { "$binary" --data "$scratch/leader" "$@"; }

# Each process must know the others' ports before they start. These lie below those that outgoing connections take.
mapfile -t ports < <(node -e '
    const hold = () => {
        const server = net.createServer().listen(crypto.randomInt(20000, 32000), "127.0.0.1")
        return events.once(server, "listening").then(() => server, hold)
    }
    Promise.all(Array.from({ length: 10 }, hold))
        .then(held => held.forEach(server => { console.log("" + server.address().port); server.close() }))')
addresses=("${ports[@]/#/127.0.0.1:}")
clients=("${addresses[@]:0:3}") routes=("${addresses[@]:3:3}") gateways=("${addresses[@]:6:2}")
leader=${addresses[8]} follower=${addresses[9]}

route=$(password) member=$(password) dashboard=$(password) example=$(password)
for n in 0 1 2; do
    NATS_NAME=nats-$((n + 1)) NATS_LISTEN=\"${clients[n]}\" NATS_STORE_DIR=$(json "$scratch/nats-$((n + 1))") \
        NATS_ROUTE_LISTEN=\"${routes[n]}\" NATS_ROUTES="[$(printf '"%s",' "${routes[@]/#/nats://route:$route@}")]" \
        NATS_ROUTE_PASSWORD=$route NATS_MEMBER_PASSWORD=$member \
        NATS_DASHBOARD_PASSWORD=$dashboard NATS_EXAMPLE_PASSWORD=$example \
        start nats-$((n + 1)) 'Server is ready' nats-server --config deploy/nats/server.conf
done

mkdir "$scratch/work"
echo 'Ship on Friday.' >"$scratch/work/plan.txt"
echo "$member" >"$scratch/nats-password"
cat >"$scratch/member.json" <<END
{
  "nats": {
    "url": "nats://${clients[0]},nats://${clients[1]},nats://${clients[2]}",
    "user": "member",
    "password_file": "nats-password",
    "ingest": true
  }
}
END
cat >"$scratch/gateway.json" <<END
{ "mcpServers": { "fs": { "command": "mcp-server-filesystem", "args": ["./work"] } } }
END

export DEEDLOG_CONFIG=$scratch/member.json
start leader 'listening on' "$binary" serve --data "$scratch/leader" --listen "$leader"
declare -A keys
for role in auditor gateway agent; do keys[$role]=$(on_leader keys create $role --role $role 2>/dev/null); done
cp "$scratch/leader/signing.key" "$scratch/follower.key"
DEEDLOG_KEY=${keys[auditor]} start follower 'listening on' "$binary" serve --data "$scratch/follower" --listen "$follower" \
    --follow "http://$leader" --verifier-key "$(on_leader verifier-key)" --signing-key "$scratch/follower.key"
for n in 1 2; do
    DEEDLOG_KEY=${keys[gateway]} start gateway-$n 'listening on' "$binary" gateway --data "$scratch/gateway-$n" \
        --config "$scratch/gateway.json" --url "http://$leader,http://$follower" --listen "${gateways[n - 1]}"
done

is_replicated() { on_leader status | grep -q 'ack replicated'; }
await "${pids[leader]}" is_replicated || fail "appends are not replicated: $(<"$scratch/leader.log")"

row() { printf '%-10s %-8s %s\n' "$1" "${pids[$1]:-PID}" "$2"; }
row PROCESS ADDRESS
for n in 1 2 3; do row nats-$n "nats://${clients[n - 1]}"; done
row leader "http://$leader"
row follower "http://$follower"
for n in 1 2; do row gateway-$n "http://${gateways[n - 1]}/mcp"; done
cat <<END

## For an MCP client, at either gateway
Authorization: Bearer ${keys[agent]}

## NATS, as a dashboard and as another gateway
nats://dashboard:$dashboard@${clients[0]}
nats://example:$example@${clients[0]}

## From another terminal
$(quoted "DEEDLOG_KEY=${keys[auditor]}" "$binary" --url "http://$follower" activity watch)
kill -9 ${pids[leader]}    # and the follower takes over
$(quoted "$binary" --data "$scratch/follower" status)

Running. Ctrl-C stops it and removes $scratch, which holds the logs.
END
wait
