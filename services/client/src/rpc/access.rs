//! What a gateway node asks about its callers.

use deedlog_proto::access_client::AccessClient;

use super::*;

requests! {
    /// The keys that this gateway may act for.
    once get_keyring(GetKeyringRequest) -> GetKeyringResponse = AccessClient::get_keyring;
    /// Records attempts with a key or a token that was refused.
    once record_failed_sign_ins(RecordFailedSignInsRequest) -> RecordFailedSignInsResponse = AccessClient::record_failed_sign_ins;
    /// Which of these calls have been erased.
    retried find_erased_calls(FindErasedCallsRequest) -> FindErasedCallsResponse = AccessClient::find_erased_calls;
}
