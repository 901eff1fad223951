//! Why a request to a server gave no result.

use std::time::Duration;

use rmcp::ServiceError;
use rmcp::model::ErrorData;

use super::replies::{TOO_LARGE, UNREADABLE};

#[derive(Debug, thiserror::Error)]
pub(crate) enum CallError {
    #[error("{}", .0.message)]
    Refused(ErrorData),
    #[error("it gave no answer within {} ms", .0.as_millis())]
    Timeout(Duration),
    #[error("the call was cancelled")]
    Cancelled,
    #[error("its result is over the limit of 16 MiB")]
    TooLarge,
    #[error("the request did not reach it: {0}")]
    NotDelivered(String),
    #[error("its server turned it away with {0}")]
    TurnedAway(String),
    /// It has not read the request, which may so be sent again.
    #[error("it has forgotten its session")]
    Expired,
    #[error("{0}")]
    NotSignedIn(String),
    /// The connection is sound.
    #[error("its reply cannot be read: {0}")]
    Unreadable(String),
    #[error("its reply was lost: {0}")]
    Lost(String),
}

impl From<ServiceError> for CallError {
    fn from(error: ServiceError) -> Self {
        match error {
            ServiceError::McpError(error) => match error.code {
                TOO_LARGE => Self::TooLarge,
                UNREADABLE => Self::Unreadable(error.message.into()),
                _ => Self::Refused(error),
            },
            ServiceError::TransportSend(error) => super::http::call_error(&*error.error),
            ServiceError::TransportClosed => Self::Lost("the connection closed".into()),
            other => Self::Unreadable(other.to_string()),
        }
    }
}
