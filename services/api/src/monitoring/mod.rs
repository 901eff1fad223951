//! `/metrics`. Counters and histograms gather as things happen. Gauges are read at each scrape.

mod gauges;

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use axum::Extension;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use deedlog_command::{Caller, require};
use deedlog_gateway::Gateway;
use deedlog_policy::access::Action;
use http::header::CONTENT_TYPE;
use metrics::{counter, describe_counter, describe_histogram};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};

use self::gauges::Gauges;
use crate::authenticated::Authenticated;
use crate::backend::Backend;
use crate::refusal::Problem;

const TEXT_FORMAT: &str = "text/plain; version=0.0.4; charset=utf-8";
/// From a sync on a fast disk to a tool's usual time-out.
const SECONDS: [f64; 18] = [
    0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5,
    5.0, 10.0, 30.0, 120.0,
];
/// Samples take memory until they are sorted into buckets, whether or not anyone scrapes.
const UPKEEP_EVERY: Duration = Duration::from_secs(1);

static GATHERED: LazyLock<PrometheusHandle> = LazyLock::new(|| {
    let builder = PrometheusBuilder::new().set_buckets(&SECONDS).expect("there are buckets");
    let handle = builder.install_recorder().expect("nothing else installs a recorder");
    describe_histogram!("deedlog_append_seconds", "From an append's arrival to its commit.");
    describe_histogram!("deedlog_sync_seconds", "One write and sync of a group of appends.");
    describe_counter!("deedlog_overloaded_total", "Requests that were told to try again.");
    counter!("deedlog_overloaded_total").absolute(0);
    deedlog_gateway::describe_metrics();
    let kept = handle.clone();
    std::thread::spawn(move || {
        loop {
            std::thread::sleep(UPKEEP_EVERY);
            kept.run_upkeep();
        }
    });
    handle
});

/// Begins to gather. It must come before a ledger is opened, which takes its histograms once.
pub fn gather_metrics() {
    LazyLock::force(&GATHERED);
}

pub(crate) async fn of_node(
    State(backend): State<Arc<Backend>>,
    Extension(sender): Extension<Authenticated>,
) -> Result<Response, Problem> {
    let gauges = permitted(&sender.caller)?;
    gauges.of_ledger(&backend, &sender.caller).await?;
    gauges.of_gateway(&backend.gateway().current());
    Ok(page(&gauges))
}

pub(crate) fn of_gateway_node(
    caller: &Caller,
    reaches_ledger: bool,
    gateway: &Gateway,
) -> Result<Response, Problem> {
    let gauges = permitted(caller)?;
    gauges.of_link(reaches_ledger);
    gauges.of_gateway(gateway);
    Ok(page(&gauges))
}

/// The metrics name every server and count everyone's calls, as the ledger's facts do.
fn permitted(caller: &Caller) -> Result<Gauges, Problem> {
    require(caller, Action::ReadFacts).map(|()| Gauges::new()).map_err(|_| {
        tonic::Status::permission_denied("the metrics need a viewer's key that has no scopes")
            .into()
    })
}

fn page(gauges: &Gauges) -> Response {
    ([(CONTENT_TYPE, TEXT_FORMAT)], GATHERED.render() + &gauges.render()).into_response()
}
