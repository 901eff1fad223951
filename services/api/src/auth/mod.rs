//! Authenticates requests: as the owner on the Unix socket, and by a key or a token on the port.

mod cut;
mod failures;
mod oauth;
mod owner;
mod port;
mod site;
mod stale;

pub(crate) use self::owner::{appender, in_process, on_socket};
pub(crate) use self::port::{Authenticator, KeySource, by_key, secret};
pub(crate) use self::site::{PortRules, check_site};
pub(crate) use self::stale::{Trust, only_calls};
