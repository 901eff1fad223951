//! Adds a login's token to a server's requests, and says what to do where it is refused.

use std::sync::Arc;

use deedlog_events::Id;
use rmcp::model::{ClientJsonRpcMessage, GetExtensions, JsonRpcMessage};
use rmcp::transport::auth::AuthClient;
use rmcp::transport::streamable_http_client::*;

use super::events::Events;
use super::requests::Requests;
use super::{Fallible, Headers, HttpError, OwnHeaders, header};
use crate::login::Login;

/// The server turned a request away, or was not asked, for want of a good token.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct NotSignedIn(String);

#[derive(Clone)]
pub(in crate::upstream) struct Client {
    requests: Requests,
    login: Option<Arc<Login>>,
}

/// Makes a request by rmcp's OAuth client where there is a login. That sends it a second time only
/// after a 401, with a fresh token.
macro_rules! send {
    ($self:ident.$request:ident($($argument:expr),*)) => {{
        let (login_id, answer) = match $self.signed_in().await? {
            Some((id, client)) => (Some(id), client.$request($($argument),*).await),
            None => (None, $self.requests.$request($($argument),*).await),
        };
        $self.explained(login_id, answer).await
    }};
}

impl Client {
    pub(super) fn new(login: Option<Arc<Login>>, is_sse: bool) -> Result<Self, String> {
        Ok(Self { requests: Requests::new(is_sse)?, login })
    }

    async fn signed_in(&self) -> Fallible<Option<(Id, AuthClient<Requests>)>> {
        let Some(login) = &self.login else { return Ok(None) };
        match login.client(&self.requests).await {
            Ok(client) => Ok(client),
            Err(error) => self.explained(None, Err(error.into())).await,
        }
    }

    async fn explained<T>(&self, login_id: Option<Id>, answer: Fallible<T>) -> Fallible<T> {
        let Some(login) = &self.login else { return answer };
        let problem = match answer {
            Err(HttpError::AuthRequired(_)) => {
                login.note_refused(login_id);
                login.advice()
            }
            Err(HttpError::InsufficientScope(lack)) => login.note_lack(lack.required_scope).await,
            Err(HttpError::Auth(error)) => format!("its login cannot be used: {error}"),
            other => return other.inspect(|_| login.note_accepted()),
        };
        Err(std::io::Error::other(NotSignedIn(problem)).into())
    }
}

impl StreamableHttpClient for Client {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        auth: Option<String>,
        mut headers: Headers,
    ) -> Fallible<StreamableHttpPostResponse> {
        if let JsonRpcMessage::Request(request) = &message
            && let Some(OwnHeaders(own)) = request.request.extensions().get()
        {
            headers.extend(own.iter().filter_map(|(name, value)| header(name, value)));
        }
        send!(self.post_message(uri, message, session, auth, headers))
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        auth: Option<String>,
        headers: Headers,
    ) -> Fallible<()> {
        send!(self.delete_session(uri, session, auth, headers))
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        auth: Option<String>,
        headers: Headers,
    ) -> Fallible<Events> {
        send!(self.get_stream(uri, session, last_event, auth, headers))
    }
}
