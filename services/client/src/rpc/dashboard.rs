//! What the dashboard needs of a node.

use deedlog_proto::dashboard_client::DashboardClient;
use deedlog_proto::evidence_client::EvidenceClient;

use super::*;

requests! {
    /// Opens a port on loopback, unless one is open.
    retried open_port(OpenPortRequest) -> OpenPortResponse = DashboardClient::open_port;
    /// A code that a browser exchanges for a key, once.
    retried create_sign_in(CreateSignInRequest) -> CreateSignInResponse = DashboardClient::create_sign_in;
    /// Lets admins undo with the servers of a config.
    retried add_config(AddConfigRequest) -> AddConfigResponse = DashboardClient::add_config;
    /// Activity over time.
    retried histogram(HistogramRequest) -> HistogramResponse = DashboardClient::histogram;

    /// The node's check of its own files: progress, and then the verdict.
    streamed verify(VerifyRequest) -> Stream<VerifyProgress> = EvidenceClient::verify;
    /// The history as a bundle, in pieces.
    streamed export_bundle(ExportBundleRequest) -> Stream<BundlePiece> = EvidenceClient::export_bundle;
    /// A page about the calls within the caller's scopes.
    retried report(ReportRequest) -> ReportResponse = EvidenceClient::report;
}
