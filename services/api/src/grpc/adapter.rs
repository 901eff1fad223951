//! What turns a command into a gRPC method.

use std::sync::Arc;

use deedlog_command::Pages;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use tonic::{Response, Status};

use crate::authenticated::Authenticated;
use crate::backend::Backend;

pub(super) type Answer<T> = Result<Response<T>, Status>;
pub(super) type Messages<T> = BoxStream<'static, Result<T, Status>>;

#[derive(Clone)]
pub(super) struct Services(pub(super) Arc<Backend>);

impl Services {
    /// Sends pages one message at a time.
    pub(super) fn stream<T: Send + 'static>(
        &self,
        sender: &Authenticated,
        pages: Pages<T>,
    ) -> Answer<Messages<T>> {
        let pages = self.0.as_use(sender, pages).map_err(Status::from);
        Ok(Response::new(pages.map_ok(|page| stream::iter(page).map(Ok)).try_flatten().boxed()))
    }
}

/// Implements services from a table, and defines `routes`, which serves them.
///
/// Each service gives its module, its server, and the most bytes in a request. Each method gives
/// its command, as a path from the [`Backend`]. Those that stream come last, and name their
/// stream's type.
macro_rules! services {
    ($($module:ident::$service:ident by $server:ident, $max_bytes:ident {
        $(fn $method:ident($request:ident) -> $response:ident = $($command:ident $(($($none:tt)*))?).+;)*
        $(stream $streaming:ident($wanted:ident) -> $stream:ident<$item:ident> = $($source:ident).+;)*
    })*) => {
        pub(super) fn routes(services: &Services) -> Routes {
            Routes::default()
                $(.add_service(proto::$module::$server::new(services.clone()).max_decoding_message_size(proto::$max_bytes)))*
        }

        $(#[tonic::async_trait]
        impl proto::$module::$service for Services {
            $(async fn $method(&self, request: Request<proto::$request>) -> Answer<proto::$response> {
                let sender = Authenticated::of(request.extensions())?;
                Ok(Response::new(self.0.$($command $(($($none)*))?).+(&sender.caller, request.into_inner()).await?))
            })*

            $(type $stream = Messages<proto::$item>;

            async fn $streaming(&self, request: Request<proto::$wanted>) -> Answer<Self::$stream> {
                let sender = Authenticated::of(request.extensions())?;
                let pages = self.0.$($source).+(&sender.caller, request.into_inner()).await?;
                self.stream(&sender, pages)
            })*
        })*
    };
}

pub(super) use services;
