//! The HTTP+SSE transport of 2024-11-05. All that the server says comes on one stream.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::StreamExt;
use rmcp::RoleClient;
use rmcp::model::*;
use rmcp::transport::streamable_http_client::{StreamableHttpClient, StreamableHttpPostResponse};
use tokio::sync::mpsc;
use url::Url;

use super::events::{ENDPOINT, Events};
use super::{Client, Fallible, Headers, HttpError, parse_headers};
use crate::http_client::root_cause;
use crate::login::Login;
use crate::upstream::paced::PacedTransport;

pub(in crate::upstream) struct Transport {
    client: Client,
    endpoint: Arc<str>,
    headers: Headers,
    events: Events,
    /// What a POST was answered with, which is usually a refusal.
    answers: mpsc::Receiver<ServerJsonRpcMessage>,
    answered: mpsc::Sender<ServerJsonRpcMessage>,
}

impl Transport {
    pub(in crate::upstream) async fn open(
        url: &str,
        headers: &BTreeMap<String, String>,
        login: Option<Arc<Login>>,
    ) -> Result<PacedTransport<Self>, String> {
        let client = Client::new(login, true)?;
        let headers = parse_headers(headers)?;
        let events = client.get_stream(url.into(), None, None, None, headers.clone()).await;
        let mut events = events.map_err(|error| root_cause(&error))?;
        let endpoint = endpoint(url, &mut events).await?.as_str().into();
        let (answered, answers) = mpsc::channel(1);
        Ok(PacedTransport::new(Self { client, endpoint, headers, events, answers, answered }))
    }
}

/// Another origin would get the configured headers, and the calls.
async fn endpoint(url: &str, events: &mut Events) -> Result<Url, String> {
    let url = Url::parse(url).map_err(|error| error.to_string())?;
    while let Some(Ok(event)) = events.next().await {
        if event.event.as_deref() == Some(ENDPOINT) {
            let named = url.join(event.data.unwrap_or_default().trim()).ok();
            let named = named.filter(|named| named.origin() == url.origin());
            return named.ok_or_else(|| "it takes its messages at another origin".into());
        }
    }
    Err("its event stream names no endpoint".into())
}

impl rmcp::transport::Transport<RoleClient> for Transport {
    type Error = HttpError;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Fallible<()>> + Send + 'static {
        let client = self.client.clone();
        let endpoint = Arc::clone(&self.endpoint);
        let headers = self.headers.clone();
        let answered = self.answered.clone();
        async move {
            match client.post_message(endpoint, message, None, None, headers).await {
                Ok(StreamableHttpPostResponse::Json(answer, _)) => {
                    answered.send(answer).await.map_err(|_| HttpError::TransportChannelClosed)
                }
                other => other.map(drop),
            }
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            let event = tokio::select! {
                event = self.events.next() => event?.ok()?,
                answer = self.answers.recv() => return answer,
            };
            if let Ok(message) = serde_json::from_str(&event.data.unwrap_or_default()) {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> Fallible<()> {
        Ok(())
    }
}
