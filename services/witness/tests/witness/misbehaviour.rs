//! A server that is no honest witness costs bounded time and memory, and yields a clear error.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use axum::Router;
use axum::http::StatusCode;
use axum::response::Redirect;
use axum::routing::{MethodRouter, post};
use deedlog_witness::{Error, Witness};
use tokio::net::TcpListener;

use crate::litewitness::witness_key;
use crate::{Log, PATIENCE};

async fn error_from(route: MethodRouter, timeout: Duration) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://name:password@{}/prefix", listener.local_addr().unwrap());
    let router = Router::new().route("/prefix/add-checkpoint", route);
    tokio::spawn(axum::serve(listener, router).into_future());
    let mut witness = Witness::new(&url, witness_key(&[0; 32]), timeout).unwrap();
    let error = Log::of(9).await.cosign(&mut witness).await.unwrap_err().to_string();
    assert!(!error.contains("password"), "{error}");
    error
}

#[tokio::test]
async fn each_wrong_reply_is_named() {
    let size = Arc::new(AtomicU64::new(1));
    let restless =
        async move || (StatusCode::CONFLICT, format!("{}\n", size.fetch_add(1, Ordering::Relaxed)));
    for (route, words) in [
        (post(async || "<html>"), "no valid cosignature"),
        (post(async || "x".repeat(1 << 20)), "over the limit of 65536 bytes"),
        (post(async || (StatusCode::CONFLICT, "soon")), "names no size"),
        (post(restless), "changed 3 times"),
        (post(async || StatusCode::SERVICE_UNAVAILABLE), "status 503"),
        (post(async || Redirect::temporary("/elsewhere")), "status 307"),
    ] {
        let error = error_from(route, PATIENCE).await;
        assert!(error.contains(words), "{error}");
    }
}

#[tokio::test]
async fn a_witness_that_never_answers_times_out() {
    let error = error_from(post(std::future::pending::<()>), Duration::from_millis(100)).await;
    assert!(error.contains("timed out"), "{error}");
}

#[test]
fn only_an_http_address_is_a_witness() {
    for url in ["", "witness.example", "ftp://witness.example"] {
        let witness = Witness::new(url, witness_key(&[0; 32]), PATIENCE);
        assert!(matches!(witness, Err(Error::Post(deedlog_witness::PostError::Url))), "{url}");
    }
}
