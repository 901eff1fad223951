"""Records a tool call over gRPC, and reads its row back. The key needs the role `publisher`.

It needs grpcio-tools, and the modules that this makes at the top of the repository:

    python -m grpc_tools.protoc -I proto --python_out=OUT --grpc_python_out=OUT proto/deedlog/v1/*.proto

usage: DEEDLOG_KEY=… PYTHONPATH=OUT python record_call.py HOST:PORT CALL-ID
"""

import json
import os
import sys

import grpc
from deedlog.v1 import activity_pb2, activity_pb2_grpc, ledger_pb2, ledger_pb2_grpc


def event(call_id: str, kind: str, facts: object, content: object) -> ledger_pb2.NewEvent:
    """An event with an id lands once, however often it is sent."""
    return ledger_pb2.NewEvent(
        id=f"{call_id}.{kind}",
        kind=kind,
        stream=f"call/{call_id}",
        facts_json=json.dumps(facts),
        content=json.dumps(content).encode(),
    )


def main(address: str, call_id: str) -> None:
    options = {"metadata": [("x-api-key", os.environ.get("DEEDLOG_KEY", ""))], "timeout": 60}
    facts = {"decision": "allowed", "server": "billing", "tool": "send_invoice", "class": "write"}
    events = [
        event(call_id, "intent.decided", facts, {"arguments": {"invoice": 1042}, "reason": "It is due"}),
        event(call_id, "tool.completed", {"status": "success"}, {"response": "sent"}),
    ]
    # For a port with TLS: grpc.secure_channel(address, grpc.ssl_channel_credentials())
    with grpc.insecure_channel(address) as channel:
        ledger = ledger_pb2_grpc.LedgerStub(channel)
        activity = activity_pb2_grpc.ActivityStub(channel)
        for position in ledger.Append(ledger_pb2.AppendRequest(events=events), **options).positions:
            print(f"{position.id} is entry {position.seq}")
        row = activity.Get(activity_pb2.GetActivityRequest(id=call_id), **options)
        print(f"{row.server_name}:{row.tool_name} {row.status}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
