//! What a gateway node asks about its callers.

use tonic::service::Routes;

use super::Services;

pub(super) fn add(routes: Routes, _: &Services) -> Routes {
    routes
}
