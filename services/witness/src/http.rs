//! Posts to a service outside, with a bound on the wait and on the reply.

use std::time::Duration;

use reqwest::header::CONTENT_TYPE;
use reqwest::{StatusCode, Url};

/// Room for a hundred signature lines, or a token with its certificates.
const MAX_REPLY_BYTES: usize = 64 * 1024;

/// No message repeats the URL, which may hold credentials.
#[derive(Debug, thiserror::Error)]
pub enum PostError {
    #[error("its url must be an http or https address")]
    Url,
    #[error("it could not be reached: {0}")]
    Unreachable(String),
    #[error("its reply is over the limit of {MAX_REPLY_BYTES} bytes")]
    TooLong,
}

#[derive(Debug)]
pub struct Endpoint {
    url: Url,
    client: reqwest::Client,
}

impl Endpoint {
    pub fn new(url: Url, timeout: Duration) -> Result<Self, PostError> {
        if !matches!(url.scheme(), "http" | "https") {
            return Err(PostError::Url);
        }
        #[allow(deprecated, reason = "ring builds in seconds, and needs no cmake")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client =
            reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).timeout(timeout);
        Ok(Self { url, client: client.build().map_err(unreachable)? })
    }

    pub async fn post(
        &self,
        media_type: &str,
        body: Vec<u8>,
    ) -> Result<(StatusCode, Vec<u8>), PostError> {
        let request =
            self.client.post(self.url.clone()).header(CONTENT_TYPE, media_type).body(body);
        let mut response = request.send().await.map_err(unreachable)?;
        let mut reply = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
            if reply.len() + chunk.len() > MAX_REPLY_BYTES {
                return Err(PostError::TooLong);
            }
            reply.extend(chunk);
        }
        Ok((response.status(), reply))
    }
}

fn unreachable(error: reqwest::Error) -> PostError {
    let error: &dyn std::error::Error = &error.without_url();
    let cause = std::iter::successors(Some(error), |&cause| cause.source()).last();
    PostError::Unreachable(cause.unwrap_or(error).to_string())
}
