#!/usr/bin/env bash
# Records a tool call with grpcurl and jq, and reads its row back. The key needs the role `publisher`.
# The node describes its services by reflection, so no .proto file is needed.
set -euo pipefail
usage="usage: DEEDLOG_KEY=… $0 HOST:PORT CALL-ID"
address=${1:?$usage} call_id=${2:?$usage}

# grpcurl fills in the key, which keeps it out of the list of processes. For a port with TLS, drop -plaintext.
# shellcheck disable=SC2016
rpc() { grpcurl -plaintext -expand-headers -H 'x-api-key: ${DEEDLOG_KEY}' -d @ "$address" "deedlog.v1.$1"; }

# An event with an id lands once, however often it is sent. In JSON, protobuf's bytes are base64.
jq -n --arg id "$call_id" '
    def event($kind; $facts; $content):
        {id: "\($id).\($kind)", $kind, stream: "call/\($id)", facts_json: ($facts | tojson), content: ($content | @base64)};
    {events: [
        event("intent.decided";
            {decision: "allowed", server: "billing", tool: "send_invoice", class: "write"};
            {arguments: {invoice: 1042}, reason: "It is due"}),
        event("tool.completed"; {status: "success"}; {response: "sent"})
    ]}' | rpc Ledger/Append | jq -r '.positions[] | "\(.id) is entry \(.seq)"'

jq -n --arg id "$call_id" '{$id}' | rpc Activity/Get | jq -r '"\(.serverName):\(.toolName) \(.status)"'
