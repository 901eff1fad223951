//! The page's way in: its port, its sign-in links, and tokens for requests that carry no header.

mod port;
mod tickets;

pub(crate) use port::Port;
pub(crate) use tickets::{Purpose, Tickets};

#[derive(Default)]
pub(crate) struct Dashboard {
    pub(crate) port: Port,
    pub(crate) tickets: Tickets,
}
