//! gRPC. Each method hands its message to a command, as [`services`] lists.

mod adapter;
mod by_hand;
mod health;
mod services;

use std::sync::Arc;

use deedlog_proto::DESCRIPTORS;

use crate::backend::Backend;

pub(crate) async fn routes(backend: &Arc<Backend>) -> axum::Router {
    let services = adapter::Services(Arc::clone(backend));
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let compiled = "the descriptors were compiled with this crate";
    let routes = by_hand::add(services::routes(&services), &services);
    health::add(routes, backend.node.ledger.clone())
        .await
        .add_service(reflection().build_v1().expect(compiled))
        .add_service(reflection().build_v1alpha().expect(compiled))
        .into_axum_router()
}
