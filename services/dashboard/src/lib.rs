//! The web page. Its source is in `web/`, and what that builds to is committed in `dist/`, so
//! that building the binary needs no Node.

use axum::Router;
use axum::http::{HeaderName, header};
use axum::routing::get;

/// Only the page's own files run or load, and no text can become markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const HEADERS: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-cache"),
];

const FILES: [(&str, &str, &str); 4] = [
    ("/", "text/html; charset=utf-8", include_str!("../dist/index.html")),
    ("/assets/app.js", "text/javascript; charset=utf-8", include_str!("../dist/app.js")),
    ("/assets/app.css", "text/css; charset=utf-8", include_str!("../dist/app.css")),
    ("/assets/icon.svg", "image/svg+xml", include_str!("../dist/icon.svg")),
];

/// Serves the page at `/`. Its files hold no data, and need no key.
pub fn routes() -> Router {
    FILES.into_iter().fold(Router::new(), |router, (path, media_type, text)| {
        router.route(path, get((HEADERS, [(header::CONTENT_TYPE, media_type)], text)))
    })
}
