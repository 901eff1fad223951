"""One tool, which gives its client's roots."""

from protocol import META, Call, Json, Server, structured


def roots(call: Call) -> Json:
    question = {"method": "roots/list", "params": {}}
    if not call.server.is_new:
        return structured(call.ask(question))
    if "roots" not in call.meta(f"{META}clientCapabilities"):
        return structured({"roots": []})
    answer = call.params.get("inputResponses", {}).get("roots")
    return (
        structured(answer)
        if answer
        else {"resultType": "input_required", "inputRequests": {"roots": question}}
    )


def install(server: Server) -> None:
    server.tool("roots", roots, annotations={"readOnlyHint": True})
