//! The commands that open the dashboard.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use deedlog_command::{Caller, Error, Route, require};
use deedlog_policy::access::Action;
use deedlog_proto::*;

use super::Backend;
use crate::dashboard::Purpose;

impl Backend {
    pub(crate) async fn open_port(
        &self,
        caller: &Caller,
        request: OpenPortRequest,
    ) -> Result<OpenPortResponse, Error> {
        require(caller, Action::Administer)?;
        let number = request.port.map(u16::try_from).transpose();
        let number = number.map_err(|_| Error::Invalid("port must be at most 65535".into()))?;
        let url = match self.process.listen {
            Some(address) if self.process.has_tls => format!("https://{}", dialable(address)),
            Some(address) => format!("http://{}", dialable(address)),
            None => {
                let opened = self.dashboard.port.open(number, self.node.ledger.stopping().clone());
                let failed = |error| Error::Stale(format!("cannot open the port: {error}"));
                format!("http://{}", opened.await.map_err(failed)?)
            }
        };
        Ok(OpenPortResponse { url })
    }

    /// The code gives out nothing but what its maker knew already.
    pub(crate) async fn create_sign_in(
        &self,
        caller: &Caller,
        request: CreateSignInRequest,
    ) -> Result<CreateSignInResponse, Error> {
        if caller.route == Route::GatewayNode {
            return Err(Error::Denied("a gateway node may not sign its callers in".into()));
        }
        let code = self.dashboard.tickets.issue(Purpose::SignIn, &caller.name, request.key)?;
        Ok(CreateSignInResponse { code, expires_in_seconds: Purpose::SignIn.lifetime().as_secs() })
    }
}

/// A port on every interface is on loopback too.
fn dialable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        let is_v4 = address.is_ipv4();
        address.set_ip(if is_v4 { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    address
}
