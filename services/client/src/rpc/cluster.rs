//! Followers and promotion.

use deedlog_proto::cluster_client::ClusterClient;

use super::*;

requests! {
    /// Makes a follower the leader.
    once promote(PromoteRequest) -> PromoteResponse = ClusterClient::promote;
    /// The keys that the ledger has had.
    once list_signers(ListSignersRequest) -> ListSignersResponse = ClusterClient::list_signers;
}
