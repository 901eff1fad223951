//! What turns a command into a REST route.

use std::sync::Arc;

use utoipa_axum::router::OpenApiRouter;

use crate::backend::Backend;

pub(super) const PREFIX: &str = "/api/v1";

pub(super) type Routes = OpenApiRouter<Arc<Backend>>;

/// Defines a handler for each line of a table, and `routes`, which serves them.
///
/// A line gives its OpenAPI tag, its route, where its request comes from, and its command as a
/// path from the [`Backend`]. The request is the `Query`, the body as a `Message`, or `Empty`.
macro_rules! commands {
    ($(
        #[$doc:meta]
        $tag:literal: $method:ident $path:literal $name:ident($source:ident<$request:ident>) -> $response:ident = $($command:ident).+;
    )*) => {
        pub(super) fn routes() -> Routes {
            Routes::new()$(.routes(routes!($name)))*
        }

        $(commands!(@describe $source $request [#[$doc]] [$method, path = $path, tag = $tag] $response
            async fn $name(Session { backend, sender }: Session, $source(request): $source<$request>) -> Answer {
                data(backend.$($command).+(&sender.caller, request).await?)
            }
        );)*
    };
    (@describe Query $request:ident [$($doc:tt)*] [$($route:tt)*] $response:ident $($handler:tt)*) => {
        $($doc)*
        #[utoipa::path($($route)*, params($request), responses((status = OK, body = $response)))]
        $($handler)*
    };
    (@describe Message $request:ident [$($doc:tt)*] [$($route:tt)*] $response:ident $($handler:tt)*) => {
        $($doc)*
        #[utoipa::path($($route)*, request_body = $request, responses((status = OK, body = $response)))]
        $($handler)*
    };
    (@describe Empty $request:ident [$($doc:tt)*] [$($route:tt)*] $response:ident $($handler:tt)*) => {
        $($doc)*
        #[utoipa::path($($route)*, responses((status = OK, body = $response)))]
        $($handler)*
    };
}

pub(super) use commands;
