//! What calls to servers and logins to their issuers have in common.

use std::error::Error;

use rmcp::transport::streamable_http_client::*;

pub(crate) fn choose_tls_provider() {
    #[allow(deprecated, reason = "ring builds in seconds, and needs no cmake")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// A redirect that reqwest followed by itself could take a credential to another host.
pub(crate) fn without_redirects() -> reqwest::ClientBuilder {
    choose_tls_provider();
    reqwest::Client::builder().redirect(reqwest::redirect::Policy::none())
}

/// The root cause, which unlike reqwest's own message does not hold the URL.
pub(crate) fn root_cause(error: &(dyn Error + 'static)) -> String {
    let error = match error.downcast_ref() {
        Some(StreamableHttpError::<reqwest::Error>::Client(inner)) => inner,
        _ => error,
    };
    std::iter::successors(Some(error), |&cause| cause.source()).last().unwrap_or(error).to_string()
}
