//! Followers and promotion.

use deedlog_proto::cluster_client::ClusterClient;

use super::*;

requests! {
    /// Makes a follower the leader.
    once promote(PromoteRequest) -> PromoteResponse = ClusterClient::promote;
    /// Gives up on a member or a broker that is gone for good.
    once retire(RetireRequest) -> RetireResponse = ClusterClient::retire;
    /// The keys that the ledger has had.
    once list_signers(ListSignersRequest) -> ListSignersResponse = ClusterClient::list_signers;
}
