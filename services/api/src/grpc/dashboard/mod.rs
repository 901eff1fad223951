//! `deedlog.v1.Dashboard`, and beside it `deedlog.v1.Evidence`.

mod evidence;

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use deedlog_events::time;
use deedlog_policy::access::Action;
use deedlog_proto::dashboard_server::{Dashboard, DashboardServer};
use deedlog_proto::evidence_server::EvidenceServer;
use deedlog_proto::*;
use tonic::service::Routes;
use tonic::{Request, Response, Status};

use super::activity::criteria;
use super::{Answer, Services, open, status};
use crate::dashboard::Purpose;

pub(super) fn add(routes: Routes, services: &Services) -> Routes {
    routes
        .add_service(DashboardServer::new(services.clone()))
        .add_service(EvidenceServer::new(services.clone()))
}

#[tonic::async_trait]
impl Dashboard for Services {
    async fn open_port(&self, request: Request<OpenPortRequest>) -> Answer<OpenPortResponse> {
        let ((access, request), shared) = (open(request)?, &self.0);
        deedlog_node::require(&access.principal, Action::Administer).map_err(status)?;
        let number = request.port.map(u16::try_from).transpose();
        let number = number.map_err(|_| Status::invalid_argument("port must be at most 65535"))?;
        let url = match shared.about.listen {
            Some(address) if shared.tls.get().is_some() => format!("https://{}", dialable(address)),
            Some(address) => format!("http://{}", dialable(address)),
            None => {
                let opened = shared.dashboard.port.open(number, shared.node.stopping().clone());
                let failed =
                    |error| Status::failed_precondition(format!("cannot open the port: {error}"));
                format!("http://{}", opened.await.map_err(failed)?)
            }
        };
        Ok(Response::new(OpenPortResponse { url }))
    }

    async fn create_sign_in(
        &self,
        request: Request<CreateSignInRequest>,
    ) -> Answer<CreateSignInResponse> {
        // The code gives out nothing but what its maker knew already.
        let (access, CreateSignInRequest { key }) = open(request)?;
        if access.via_gateway {
            return Err(Status::permission_denied("a gateway node may not sign its callers in"));
        }
        let code = self.0.dashboard.tickets.issue(Purpose::SignIn, &access.principal.name, key);
        Ok(Response::new(CreateSignInResponse {
            code: code.map_err(status)?,
            expires_in_seconds: Purpose::SignIn.lifetime().as_secs(),
        }))
    }

    async fn histogram(&self, request: Request<HistogramRequest>) -> Answer<HistogramResponse> {
        let (access, request) = open(request)?;
        let criteria = criteria(request.filter);
        let histogram = self.0.node.activity_histogram(&access.principal, &criteria).await;
        let histogram = histogram.map_err(status)?;
        let counts = |counts: Vec<(String, u64)>| {
            counts.into_iter().map(|(name, count)| Count { name, count }).collect()
        };
        let buckets = histogram.buckets.into_iter().map(|bucket| Bucket {
            start: time::format(bucket.start_us),
            total: bucket.total,
            by_status: counts(bucket.by_status),
            by_intent: counts(bucket.by_intent),
        });
        Ok(Response::new(HistogramResponse {
            bucket_seconds: histogram.width_us.unsigned_abs() / 1_000_000,
            buckets: buckets.collect(),
        }))
    }
}

/// A port on every interface is on loopback too.
fn dialable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        let is_v4 = address.is_ipv4();
        address.set_ip(if is_v4 { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    address
}
