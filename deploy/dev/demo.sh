#!/usr/bin/env bash
# Runs a broker and a node in front of the filesystem server, all in a scratch folder and on
# loopback, makes three calls, undoes a shell command, and stays up until Ctrl-C.
# PORT is the port to try first.
set -euo pipefail
binary=$(realpath "${1:?usage: $0 PATH-OF-DEEDLOG}")
cd "$(dirname "$0")/../.."
source deploy/dev/env.sh
source deploy/dev/scripting.sh
need nats-server node mcp-server-filesystem curl

scratch=$(mktemp -d -t deedlog-demo.XXXXXX)
export XDG_STATE_HOME=$scratch/state DEEDLOG_DATA=$scratch/data DEEDLOG_CONFIG=$scratch/deedlog.json
work=$scratch/work node='' broker=''

clean_up() {
    trap '' INT TERM HUP PIPE
    set +e
    # The node goes first, so that the broker gets its last entries.
    for process in $node $broker; do kill "$process" && wait "$process"; done 2>/dev/null
    # An editor may have started another node meanwhile.
    "$binary" stop >/dev/null 2>&1
    rm -rf "$scratch"
}
trap clean_up EXIT
trap 'exit 0' INT TERM HUP

start_node() {
    "$binary" serve --listen "127.0.0.1:$1" --nats "$nats" 2>"$scratch/node.log" &
    node=$!
    await $node grep -q 'listening on' "$scratch/node.log"
}

heading() { printf '\n## %s\n' "$*"; }
deedlog() {
    echo "\$ $(quoted deedlog "$@")"
    "$binary" "$@" 2>&1
}

mkdir "$work"
echo 'Ship on Friday.' >"$work/plan.txt"
# Whole paths, because an editor's PATH may have neither program.
cat >"$DEEDLOG_CONFIG" <<END
{
  "mcpServers": {
    "fs": {
      "recipes": "filesystem",
      "command": $(json "$(command -v node)"),
      "args": [$(json "$(realpath "$(command -v mcp-server-filesystem)")"), $(json "$work")]
    }
  }
}
END

nats-server --addr 127.0.0.1 --port -1 --jetstream --store_dir "$scratch/nats" &>"$scratch/nats.log" &
broker=$!
await $broker grep -q 'Server is ready' "$scratch/nats.log" || fail "nats-server did not start: $(<"$scratch/nats.log")"
nats=nats://$(sed -n 's/.*Listening for client connections on //p' "$scratch/nats.log")

start_node "${PORT:-8080}" || start_node 0 || fail "the node did not start: $(<"$scratch/node.log")"
url=$(grep -o 'http://[0-9.:]*' "$scratch/node.log")
key=$("$binary" keys create demo --role auditor 2>/dev/null)
echo "deedlog is on $url and NATS on $nats, in front of the filesystem server on $work"

overwrite='{"path":"plan.txt","content":"Ship on Monday."}'
heading 'An allowed call'
deedlog call tool-read fs:read_text_file --json_args '{"path":"plan.txt"}' --reason 'See the plan'
heading 'A refused call: it declares a read, but the tool overwrites'
if deedlog call tool-read fs:write_file --json_args "$overwrite" --reason 'Just looking'; then
    fail 'that call should have been refused'
fi
heading 'A destructive call, declared as one'
deedlog call tool-destructive fs:write_file --json_args "$overwrite" --reason 'Move the date' --run demo
heading 'What was recorded'
deedlog activity list

heading "A coding agent's shell command, and its undo"
mkdir -p "$scratch/shop/docs"
pushd "$scratch/shop" >/dev/null
printf 'Tea\nCake\n' >menu.txt
echo 'Closed on Sundays.' >docs/hours.txt
tidy='rm -r docs && echo Soup >> menu.txt'
# What Claude Code tells its hooks.
hook() {
    echo "{\"session_id\": \"tidy-up\", \"cwd\": $(json "$PWD"), \"hook_event_name\": \"$1\", \"tool_use_id\": \"1\",
        \"tool_name\": \"Bash\", \"tool_input\": {\"command\": $(json "$tidy")}}" | "$binary" hook claude
}
echo "The agent runs: $tidy"
hook PreToolUse && sh -c "$tidy" && hook PostToolUse
echo 'Then you change Tea to Coffee.'
printf 'Coffee\nCake\nSoup\n' >menu.txt
deedlog diff
deedlog undo --apply
echo '$ cat menu.txt docs/hours.txt'
cat menu.txt docs/hours.txt
popd >/dev/null

heading 'The proof that the record is whole'
"$binary" checkpoint >/dev/null
deedlog verify

heading 'The dashboard'
"$binary" dashboard --no-open 2>&1
echo "For another link: $(quoted "$binary" --data "$DEEDLOG_DATA" dashboard)"

heading 'From another terminal'
quoted curl -sS -H "X-API-Key: $key" "$url/api/v1/activity?intent_type=destructive"
quoted "$binary" --data "$DEEDLOG_DATA" activity watch
quoted "$binary" --data "$DEEDLOG_DATA" undo --run demo --apply
heading "In your editor's MCP settings"
cat <<END
{
  "mcpServers": {
    "deedlog": {
      "command": $(json "$binary"),
      "args": ["mcp", "--agent", "editor", "--data", $(json "$DEEDLOG_DATA"), "--config", $(json "$DEEDLOG_CONFIG")]
    }
  }
}

Running. Ctrl-C stops it and removes $scratch.
END
wait $node || fail "the node ended: $(<"$scratch/node.log")"
