//! The OpenAPI document. Each route describes its own data; what all share is added here.

use serde_json::{Value, json};
use utoipa::openapi::OpenApi;

const ABOUT: &str = "The record of what AI agents did. Each route is the counterpart of a command.";

const ERRORS: [(&str, &str); 9] = [
    ("400", "Malformed, misspelt, or over a limit"),
    ("401", "No key, or one that is unknown, expired or revoked"),
    ("403", "Not for this role, host or origin"),
    ("404", "There is no such thing"),
    ("409", "Things are no longer as the request expects"),
    ("413", "The body is too large"),
    ("429", "Overloaded: try again"),
    ("500", "A write failed, or stored data is damaged"),
    ("503", "The node is stopping, or does not lead"),
];

pub(super) fn document(routes: OpenApi) -> Value {
    let mut document = json!(routes);
    document["info"] =
        json!({ "title": "deedlog", "version": env!("CARGO_PKG_VERSION"), "description": ABOUT });
    document["security"] = json!([{ "key": [] }, { "bearer": [] }]);
    let components = &mut document["components"];
    components["securitySchemes"] = json!({
        "key": { "type": "apiKey", "in": "header", "name": "X-API-Key" },
        "bearer": { "type": "http", "scheme": "bearer" },
    });
    components["schemas"]["Problem"] = envelope(false, "error", json!({ "type": "string" }));
    for (status, description) in ERRORS {
        let schema = json!({ "$ref": "#/components/schemas/Problem" });
        components["responses"][status] = json!({ "description": description, "content": { "application/json": { "schema": schema } } });
    }
    for operation in members(&mut document["paths"]).flat_map(members) {
        let responses = &mut operation["responses"];
        responses["200"]["description"] = "Done".into();
        if let Some(schema) = responses.pointer_mut("/200/content/application~1json/schema") {
            *schema = envelope(true, "data", schema.take());
        }
        if let Some(schema) = responses.pointer_mut("/200/content/text~1event-stream/schema") {
            let text = json!({ "type": "string" });
            let fields = json!({ "id": text, "event": text, "data": text });
            *schema = json!({ "type": "object", "description": "One event", "properties": fields });
        }
        for (status, _) in ERRORS {
            responses[status] = json!({ "$ref": format!("#/components/responses/{status}") });
        }
    }
    document
}

fn members(object: &mut Value) -> impl Iterator<Item = &mut Value> {
    object.as_object_mut().into_iter().flat_map(|object| object.values_mut())
}

fn envelope(success: bool, field: &str, schema: Value) -> Value {
    json!({
        "type": "object",
        "required": ["success", field],
        "properties": { "success": { "type": "boolean", "const": success }, field: schema },
    })
}
