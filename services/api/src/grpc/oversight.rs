//! `deedlog.v1.Approvals` and `deedlog.v1.Tools`.

use tonic::service::Routes;

use super::Services;

pub(super) fn add(routes: Routes, _: &Services) -> Routes {
    routes
}
