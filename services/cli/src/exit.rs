//! How a command ends.

use std::fmt::Display;
use std::io;

use deedlog_client::Code;
use deedlog_server::ServerError;
use deedlog_store::disk_advice;

pub(crate) type Outcome<T = ()> = Result<T, Exit>;

/// A status, and what to say on standard error unless the output has said it.
#[derive(Debug)]
pub(crate) struct Exit {
    pub(crate) status: u8,
    pub(crate) message: Option<String>,
}

impl Exit {
    pub(crate) const USAGE: u8 = 2;
    pub(crate) const FOUND_WRONG: Self = Self { status: 1, message: None };

    pub(crate) fn refused(message: impl Display) -> Self {
        Self { status: 1, message: Some(message.to_string()) }
    }

    pub(crate) fn usage(message: impl Display) -> Self {
        Self { status: Self::USAGE, message: Some(message.to_string()) }
    }

    pub(crate) fn unreachable(message: impl Display) -> Self {
        Self { status: 3, message: Some(message.to_string()) }
    }

    pub(crate) fn file(path: &std::path::Path) -> impl Fn(io::Error) -> Self {
        move |error| ServerError::file(path)(error).into()
    }
}

impl From<deedlog_client::Error> for Exit {
    fn from(error: deedlog_client::Error) -> Self {
        match error.code {
            Code::InvalidArgument => Self::usage(error),
            Code::Unavailable => Self::unreachable(error),
            _ => Self::refused(error),
        }
    }
}

impl From<deedlog_config::ConfigError> for Exit {
    fn from(error: deedlog_config::ConfigError) -> Self {
        Self::usage(error)
    }
}

impl From<deedlog_verify::Problem> for Exit {
    fn from(problem: deedlog_verify::Problem) -> Self {
        Self { status: problem.status(), message: Some(problem.to_string()) }
    }
}

impl From<ServerError> for Exit {
    fn from(error: ServerError) -> Self {
        match error {
            ServerError::Usage(message) => Self::usage(message),
            ServerError::Refused(message) => Self::refused(message),
            ServerError::Unreachable(message) => Self::unreachable(message),
            ServerError::Client(error) => error.into(),
            ServerError::Io(error) => error.into(),
        }
    }
}

impl From<io::Error> for Exit {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            // The reader has what it wanted, as with `| head`.
            io::ErrorKind::BrokenPipe => Self { status: 0, message: None },
            _ => Self::unreachable(format!("{error}{}", disk_advice(&error))),
        }
    }
}

impl From<deedlog_files::Error> for Exit {
    fn from(error: deedlog_files::Error) -> Self {
        match error {
            deedlog_files::Error::Database(_) | deedlog_files::Error::Io(_) => {
                Self::unreachable(error)
            }
            _ => deedlog_client::Error::from(error).into(),
        }
    }
}
