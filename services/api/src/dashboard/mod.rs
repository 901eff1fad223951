//! The page's way in: its port, its sign-in links, tokens for requests that carry no header, and the owner's configs.

mod configs;
mod port;
mod tickets;

pub(crate) use configs::Configs;
pub(crate) use port::Port;
pub(crate) use tickets::{Purpose, Tickets};

#[derive(Default)]
pub(crate) struct Dashboard {
    pub(crate) configs: Configs,
    pub(crate) port: Port,
    pub(crate) tickets: Tickets,
}
