//! The commands that open the dashboard, and tell it the rules.

use std::collections::HashSet;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use deedlog_command::{Caller, Error, Route, require};
use deedlog_events::identity::{Principal, Role};
use deedlog_events::rules::Rules;
use deedlog_events::ruling::{self, RuleSource};
use deedlog_policy::access::Action;
use deedlog_proto::*;

use super::Backend;
use crate::dashboard::Purpose;

const LINK_KEY_PREFIX: &str = "browser:";
const LINK_KEY_LIFETIME: &str = "30d";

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

    /// The code gives out nothing but what its maker knew already, or could have made.
    pub(crate) async fn create_sign_in(
        &self,
        caller: &Caller,
        request: CreateSignInRequest,
    ) -> Result<CreateSignInResponse, Error> {
        if caller.route == Route::GatewayNode {
            return Err(Error::Denied("a gateway node may not sign its callers in".into()));
        }
        if request.new_key {
            require_owner(caller)?;
            self.node.ledger.require_leader()?;
        }
        let purpose = if request.new_key { Purpose::NewKey } else { Purpose::SignIn };
        let code = self.dashboard.tickets.issue(purpose, &caller.name, request.key)?;
        Ok(CreateSignInResponse { code, expires_in_seconds: purpose.lifetime().as_secs() })
    }

    /// The key for a link's code, or None where that is not live. `replaced` is the key that the
    /// browser had, which is revoked if a link gave it.
    pub(crate) async fn sign_in(
        &self,
        code: &str,
        replaced: Option<&str>,
    ) -> Result<Option<String>, Error> {
        let tickets = &self.dashboard.tickets;
        let key = match tickets.redeem(Purpose::SignIn, code) {
            Some(key) => key,
            None if tickets.redeem(Purpose::NewKey, code).is_some() => {
                self.make_browser_key().await?
            }
            None => return Ok(None),
        };
        // Only the leader can revoke.
        let Some(replaced) = replaced.filter(|old| *old != key && self.node.ledger.leads()) else {
            return Ok(Some(key));
        };
        let old = self.node.keys.recognise(replaced).await?.filter(|old| old.lapse().is_none());
        if let Some(old) = old.filter(|old| is_of_link(&old.principal)) {
            let name = Principal::key_name(&old.principal.name).to_owned();
            self.node
                .revoke_key(
                    &Caller::new(Principal::clone(&old.principal)),
                    RevokeKeyRequest { name },
                )
                .await?;
        }
        Ok(Some(key))
    }

    /// The browser gets a key of its own, so that the record names it and it can be revoked alone.
    async fn make_browser_key(&self) -> Result<String, Error> {
        let key = Key {
            name: format!("{LINK_KEY_PREFIX}{}", hex::encode(rand::random::<[u8; 4]>())),
            role: Role::Admin.to_string(),
            expires_at: Some(LINK_KEY_LIFETIME.into()),
            // The owner is at this browser, as at a terminal.
            ask_user: true,
            ..Key::default()
        };
        Ok(self
            .node
            .keys
            .create(&Caller::owner(), CreateKeyRequest { key: Some(key) })
            .await?
            .secret)
    }

    /// A config names programs to run, so only the owner may add one.
    pub(crate) async fn add_config(
        &self,
        caller: &Caller,
        request: AddConfigRequest,
    ) -> Result<AddConfigResponse, Error> {
        require_owner(caller)?;
        let config = self.dashboard.configs.add(request.path.into(), request.folder.into())?;
        self.gateway().current().mask_credentials_of(&config);
        Ok(AddConfigResponse {})
    }

    pub(crate) async fn list_rules(
        &self,
        caller: &Caller,
        _: ListRulesRequest,
    ) -> Result<ListRulesResponse, Error> {
        require(caller, Action::Administer)?;
        let list = |source: RuleSource, rules: Vec<Rule>, require_for| RuleList {
            source: source.to_string(),
            file: None,
            rules,
            require_for,
        };
        let messages = |rules: Vec<ruling::Rule>| rules.into_iter().map(Rule::from).collect();
        let own = self.gateway().current().config().clone();
        let mut lists = vec![list(RuleSource::Guard, messages(own.rules().guards), Vec::new())];
        let mut paths = HashSet::new();
        for config in [own]
            .into_iter()
            .chain(self.dashboard.configs.load())
            .filter(|it| paths.insert(it.path.clone()))
        {
            let Rules { rules, approval, .. } = config.rules();
            let file = config.path.map(|path| path.display().to_string());
            lists.push(RuleList {
                file,
                ..list(RuleSource::Config, messages(rules), approval.require_for)
            });
        }
        let policy = self.node.controls.get(caller, GetControlsRequest::default()).await?.policy;
        lists.extend(
            policy.map(|policy| list(RuleSource::Published, policy.rules, policy.require_for)),
        );
        Ok(ListRulesResponse { lists })
    }
}

/// Whether a sign-in link made this caller's key.
pub(crate) fn is_of_link(principal: &Principal) -> bool {
    principal.name.starts_with(LINK_KEY_PREFIX) && principal.grant.role == Role::Admin
}

fn require_owner(caller: &Caller) -> Result<(), Error> {
    if caller.name == Principal::OWNER {
        return Ok(());
    }
    Err(Error::Denied("only the owner may; run `deedlog dashboard` on the node's machine".into()))
}

/// A port on every interface is on loopback too.
fn dialable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        let is_v4 = address.is_ipv4();
        address.set_ip(if is_v4 { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    address
}
