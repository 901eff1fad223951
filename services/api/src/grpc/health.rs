//! gRPC's health service. The node as a whole, and `Ledger`, serve only while appends are taken.

use deedlog_command::SharedLedger;
use tonic::service::Routes;
use tonic_health::ServingStatus;

pub(super) async fn add(routes: Routes, ledger: SharedLedger) -> Routes {
    let (reporter, health) = tonic_health::server::health_reporter();
    for name in deedlog_proto::SERVICES.split(',') {
        reporter.set_service_status(format!("deedlog.v1.{name}"), ServingStatus::Serving).await;
    }

    tokio::spawn(async move {
        let report = async |status| {
            for name in ["", "deedlog.v1.Ledger"] {
                reporter.set_service_status(name, status).await;
            }
        };
        loop {
            ledger.writes_end().await;
            report(ServingStatus::NotServing).await;
            if !ledger.writes_begin().await {
                return;
            }
            report(ServingStatus::Serving).await;
        }
    });
    routes.add_service(health)
}
