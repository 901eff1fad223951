//! `deedlog.v1.Runs`.

use tonic::service::Routes;

use super::Services;

pub(super) fn add(routes: Routes, _: &Services) -> Routes {
    routes
}
