//! Making and revoking keys.

use deedlog_proto::*;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::adapter::Routes;
use super::envelope::{Answer, data};
use super::extract::{Message, PathId, Session};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(create_key)).routes(routes!(revoke_key))
}

#[derive(Serialize, ToSchema)]
struct CreatedKey {
    #[serde(flatten)]
    about: Key,
    /// Shown this once: only its hash is kept.
    key: String,
}

/// Makes a key. It needs a name and a role
#[utoipa::path(post, path = "/keys", tag = "keys", request_body = Key,
    responses((status = OK, body = CreatedKey)))]
async fn create_key(Session { backend, sender }: Session, Message(key): Message<Key>) -> Answer {
    let created =
        backend.node.keys.create(&sender.caller, CreateKeyRequest { key: Some(key) }).await?;
    data(CreatedKey { about: created.key.unwrap_or_default(), key: created.secret })
}

/// Revokes a key, at once
#[utoipa::path(delete, path = "/keys/{name}", tag = "keys", params(("name" = String, Path)),
    responses((status = OK, body = Key)))]
async fn revoke_key(Session { backend, sender }: Session, PathId(name): PathId) -> Answer {
    data(backend.node.revoke_key(&sender.caller, RevokeKeyRequest { name }).await?)
}
