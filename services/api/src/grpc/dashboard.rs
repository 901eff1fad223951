//! What the dashboard needs of a node.

use tonic::service::Routes;

use super::Services;

pub(super) fn add(routes: Routes, _: &Services) -> Routes {
    routes
}
