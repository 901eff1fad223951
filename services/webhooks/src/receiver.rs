//! One signed request, as Standard Webhooks describes it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use deedlog_config::Webhook;
use deedlog_events::{read_text, time};
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Client, Url};
use standardwebhooks::{HEADER_WEBHOOK_ID, HEADER_WEBHOOK_SIGNATURE, HEADER_WEBHOOK_TIMESTAMP};

const PATIENCE: Duration = Duration::from_secs(15);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(10 * 60);
const MAX_SECRET_BYTES: u64 = 4096;
const SECRET_PREFIX: &str = "whsec_";

pub(crate) struct Receiver {
    url: Url,
    /// It is read for each post, so that the secret can be changed.
    secret_file: Option<PathBuf>,
    client: Result<Client, String>,
}

pub(crate) struct Post {
    pub(crate) id: String,
    pub(crate) media_type: &'static str,
    pub(crate) body: Vec<u8>,
}

/// Its cause never holds the url, which may be a credential, nor what the receiver wrote.
pub(crate) struct Refusal {
    pub(crate) cause: String,
    pub(crate) retry_after: Duration,
}

impl From<String> for Refusal {
    fn from(cause: String) -> Self {
        Self { cause, retry_after: Duration::ZERO }
    }
}

impl Receiver {
    pub(crate) fn new(webhook: &Webhook) -> Self {
        #[allow(deprecated, reason = "ring builds in seconds, and needs no cmake")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .user_agent(concat!("deedlog/", env!("CARGO_PKG_VERSION")))
            .timeout(PATIENCE);
        Self {
            url: webhook.url.clone(),
            secret_file: webhook.secret_file.clone(),
            client: client.build().map_err(cause_of),
        }
    }

    pub(crate) fn secret_problem(&self) -> Option<String> {
        read_secret(self.secret_file.as_ref()?).err()
    }

    pub(crate) async fn send(&self, post: Post) -> Result<(), Refusal> {
        let seconds = time::now_us() / 1_000_000;
        let mut request = self.client.clone()?.post(self.url.clone());
        if let Some(file) = &self.secret_file {
            let signature = read_secret(file)?.sign(&post.id, seconds, &post.body);
            request = request
                .header(HEADER_WEBHOOK_SIGNATURE, signature.map_err(|error| error.to_string())?);
        }
        let request = request
            .header(CONTENT_TYPE, post.media_type)
            .header(HEADER_WEBHOOK_ID, post.id)
            .header(HEADER_WEBHOOK_TIMESTAMP, seconds)
            .body(post.body);
        let answer = request.send().await.map_err(cause_of)?;
        let status = answer.status();
        if status.is_success() {
            return Ok(());
        }
        let advice = if status.is_redirection() { ", and no redirect is followed" } else { "" };
        let asked = answer.headers().get(RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
        Err(Refusal {
            cause: format!("it answers {status}{advice}"),
            retry_after: Duration::from_secs(asked.unwrap_or(0)).min(LONGEST_RETRY_AFTER),
        })
    }
}

pub(crate) fn read_secret(file: &Path) -> Result<standardwebhooks::Webhook, String> {
    let about = |problem: &str| format!("the webhook's secret in {}: {problem}", file.display());
    let text = read_text(file, MAX_SECRET_BYTES).map_err(|error| about(&error.to_string()))?;
    let encoded = text.trim().strip_prefix(SECRET_PREFIX).filter(|encoded| !encoded.is_empty());
    let secret = encoded.and_then(|encoded| standardwebhooks::Webhook::new(encoded).ok());
    secret.ok_or_else(|| {
        about("it must be whsec_ and then base64, as from: echo whsec_$(openssl rand -base64 32)")
    })
}

fn cause_of(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes =
        std::iter::successors(Some(&error as &dyn std::error::Error), |cause| cause.source());
    format!("it cannot be reached: {}", causes.last().unwrap_or(&error))
}
