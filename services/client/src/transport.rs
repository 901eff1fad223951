//! What carries requests, whichever way they travel.

use http::{Request, Response};
use tonic::body::Body;
use tower::util::BoxCloneSyncService;

pub(crate) type Transport = BoxCloneSyncService<Request<Body>, Response<Body>, tonic::Status>;
