//! Resources, prompts and completions. The direct surface passes on its servers'; the others have
//! only the stored results. Each passes the pipeline as a read. Lists are not recorded.

use std::sync::Arc;
use std::time::Duration;

use deedlog_config::Surface;
use futures::future::join_all;
use rmcp::ErrorData;
use serde_json::{Value, json};

use crate::catalog::{BuiltIn, Tool};
use crate::link::ClientLink;
use crate::reply::{self, Reply};
use crate::request::Request;
use crate::upstream::{CallError, Session, Timeout, Upstream};
use crate::{Caller, Gateway, results};

const TIMEOUT: Duration = Duration::from_secs(120);

const COMPLETE: &str = "completion/complete";

type Offer<'a> = (&'a Arc<Upstream>, Arc<Session>);

impl Gateway {
    /// The running servers that have a capability, and that this caller sees.
    async fn offering(&self, caller: &Caller, capability: &str) -> Vec<Offer<'_>> {
        if self.config.settings.surface != Surface::Direct {
            return Vec::new();
        }
        self.upstreams.settle().await;
        let visible = self.upstreams.iter().filter(|upstream| caller.sees(upstream.name()));
        visible
            .filter_map(|upstream| {
                Some((
                    upstream,
                    upstream.live_session().filter(|session| session.offers(capability))?,
                ))
            })
            .collect()
    }

    pub(super) async fn list_upstream(
        &self,
        caller: &Caller,
        method: &str,
        key: &str,
    ) -> Vec<Value> {
        let capability = method.split('/').next().unwrap_or_default();
        let lists =
            self.offering(caller, capability).await.into_iter().map(async |(upstream, _)| {
                let mut items = upstream.list(method, key).await;
                for name in items
                    .iter_mut()
                    .filter(|_| capability == "prompts")
                    .filter_map(|prompt| prompt.get_mut("name"))
                {
                    *name = upstream.prefixed(name.as_str().unwrap_or_default()).into();
                }
                items
            });
        join_all(lists).await.concat()
    }

    /// The server whose resource, or template, `uri` is.
    pub(super) async fn owner_of(
        &self,
        caller: &Caller,
        uri: &str,
    ) -> Result<Offer<'_>, ErrorData> {
        let offers = self.offering(caller, "resources").await;
        if let [only] = &offers[..] {
            return Ok(only.clone());
        }
        // How much of the URI a server's best listing accounts for.
        let claims = offers.into_iter().map(async |(upstream, session)| {
            let (resources, templates) = tokio::join!(
                upstream.list("resources/list", "resources"),
                upstream.list("resources/templates/list", "resourceTemplates")
            );
            let exact =
                resources.iter().any(|resource| resource["uri"] == uri).then_some(usize::MAX);

            let stems = templates
                .iter()
                .filter_map(|template| template["uriTemplate"].as_str()?.split('{').next());
            Some((
                exact.or(stems.filter(|stem| uri.starts_with(stem)).map(str::len).max())?,
                (upstream, session),
            ))
        });
        let best =
            join_all(claims).await.into_iter().flatten().rev().max_by_key(|(claim, _)| *claim);
        best.map(|(_, offer)| offer).ok_or_else(|| not_found(uri))
    }

    pub(super) async fn read_resource(
        self: &Arc<Self>,
        caller: &Caller,
        uri: &str,
        link: ClientLink,
    ) -> Reply {
        let params = json!({ "uri": uri });
        if !uri.starts_with(results::URI_PREFIX) {
            let (upstream, _) = self.owner_of(caller, uri).await?;
            return self.fetch(caller, upstream, "resources/read", params, link).await;
        }
        let arguments = params.as_object().cloned().unwrap_or_default();
        let request = Request::built_in(BuiltIn::ResultResource, arguments);
        let mut result = self.call(caller, request, link).await?;
        if result["_meta"]["deedlog"]["code"] == "not_found" {
            return Err(not_found(uri));
        }
        check_fetched(&result)?;
        Ok(result["structuredContent"].take())
    }

    /// Has a server's method read something, once that is on record.
    async fn fetch(
        self: &Arc<Self>,
        caller: &Caller,
        upstream: &Arc<Upstream>,
        method: &str,
        params: Value,
        link: ClientLink,
    ) -> Reply {
        let request = Request::fetch(Tool::fetch(&self.rules, upstream, method), params);
        // A client asks at each keystroke, and nobody could approve them all.
        if let Some(tool) = request.fetched.as_ref().filter(|_| method == COMPLETE)
            && !self.would_pass_unasked(caller, &request, tool).await
        {
            return Ok(json!({ "completion": { "values": [] } }));
        }
        let result = self.call(caller, request, link).await?;
        check_fetched(&result).map(|()| result)
    }

    /// Sends a request to the server of the prompt whose name stands at `pointer` in `params`.
    pub(super) async fn about_prompt(
        self: &Arc<Self>,
        caller: &Caller,
        method: &str,
        mut params: Value,
        pointer: &str,
        link: ClientLink,
    ) -> Reply {
        let listed = params.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned();
        let mut offers = self.offering(caller, "prompts").await;
        offers.retain(|(upstream, _)| upstream.strip_prefix(&listed).is_some());
        for (upstream, _) in &offers {
            let name = upstream.strip_prefix(&listed).unwrap_or_default();
            if offers.len() == 1
                || upstream
                    .list("prompts/list", "prompts")
                    .await
                    .iter()
                    .any(|prompt| prompt["name"] == name)
            {
                params.pointer_mut(pointer).into_iter().for_each(|place| *place = name.into());
                return self.fetch(caller, upstream, method, params, link).await;
            }
        }
        Err(ErrorData::invalid_params("no server has this prompt", None))
    }

    pub(super) async fn complete(self: &Arc<Self>, caller: &Caller, params: Value) -> Reply {
        match params["ref"]["uri"].as_str() {
            Some(uri) => {
                let (upstream, _) = self.owner_of(caller, uri).await?;
                self.fetch(caller, upstream, COMPLETE, params, caller.link()).await
            }
            None => self.about_prompt(caller, COMPLETE, params, "/ref/name", caller.link()).await,
        }
    }

    pub(super) async fn set_log_level(&self, caller: &Caller, params: Value) {
        let sessions = self
            .offering(caller, "logging")
            .await
            .into_iter()
            .filter(|(_, session)| !session.is_modern());
        join_all(sessions.map(async |(_, session)| {
            forward(&session, "logging/setLevel", params.clone(), &caller.link()).await
        }))
        .await;
    }
}

pub(super) async fn forward(
    session: &Session,
    method: &str,
    params: Value,
    link: &ClientLink,
) -> Reply {
    session.request(method, params, link, Timeout::fixed(TIMEOUT)).await.map_err(
        |error| match error {
            CallError::Refused(error) => error,
            other => ErrorData::internal_error(format!("the server failed: {other}"), None),
        },
    )
}

/// Only a tool's result can carry an error, so here the pipeline's refusal becomes a protocol error.
fn check_fetched(result: &Value) -> Result<(), ErrorData> {
    if result["isError"] != true {
        return Ok(());
    }
    let message = reply::texts(result).collect::<String>();
    Err(ErrorData::internal_error(message, result.get("structuredContent").cloned()))
}

fn not_found(uri: &str) -> ErrorData {
    ErrorData::resource_not_found("no such resource", Some(json!({ "uri": uri })))
}
