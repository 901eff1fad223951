//! The published policy and the suspensions, which every gateway of a ledger obeys.
//!
//! They are read from their own stream and from no view, so that no rebuild holds up a call.

mod commands;
mod gateways;
mod state;

use std::sync::Arc;

use deedlog_chain::facts;
use deedlog_command::{Error, SharedLedger};
use deedlog_events::Facts;
use deedlog_events::call::IntentDecided;
use deedlog_store::NewEvent;
use parking_lot::Mutex;

pub use self::gateways::Following;
pub use self::state::{Published, State, Suspension};

pub struct Controls {
    ledger: SharedLedger,
    /// As it was last read.
    state: Mutex<Arc<State>>,
    gateways: gateways::Gateways,
}

impl Controls {
    pub fn new(ledger: SharedLedger) -> Arc<Self> {
        Arc::new(Self { ledger, state: Mutex::default(), gateways: Default::default() })
    }

    pub fn current(&self) -> Result<Arc<State>, Error> {
        let known = Arc::clone(&self.state.lock());
        let Some(later) = known.later(self.ledger.reader())? else { return Ok(known) };
        let later = Arc::new(later);
        *self.state.lock() = Arc::clone(&later);
        Ok(later)
    }

    /// Refuses a gateway's decision that was made under another policy, or other suspensions, than
    /// those in force. The gateway then fetches these, and decides again.
    pub fn check_decisions(&self, actor: &str, events: &[NewEvent]) -> Result<(), Error> {
        let mut decisions =
            events.iter().filter(|event| event.kind == IntentDecided::KIND).peekable();
        if decisions.peek().is_none() {
            return Ok(());
        }
        let state = self.current()?;
        decisions.try_for_each(|event| self.check_decision(&state, actor, event))
    }

    fn check_decision(&self, state: &State, actor: &str, event: &NewEvent) -> Result<(), Error> {
        let decided = (state.seq.0 > 0).then(|| facts::decode::<IntentDecided>(&event.facts).ok());
        let Some(decided) = decided.flatten() else { return Ok(()) };
        let Some(inputs) = &decided.inputs else { return Ok(()) };
        let principal = decided.principal.as_deref().unwrap_or(actor);
        let run = decided.run_id.as_ref().map(|id| (id, &decided.team));
        // Whether an undo goes on depends on its caller's role, which its gateway knows.
        let is_current = decided.policy == state.version()
            && (decided.undoes.is_some()
                || inputs.suspended.is_some() == state.suspends(principal, run));
        let is_repeat =
            || event.id.as_ref().map(|id| self.ledger.reader().find(actor, id)).transpose();
        if is_current || is_repeat()?.flatten().is_some() {
            return Ok(());
        }
        Err(Error::Stale(
            "the published policy or a suspension has changed since this was decided".into(),
        ))
    }
}
