//! What a hook says of its own machine: its surroundings and, from afar, its own policy.

use std::collections::HashMap;
use std::sync::Arc;

use deedlog_command::Error;
use deedlog_events::ruling::Rule;
use deedlog_gateway::HookSide;
use deedlog_policy::rules::RuleSet;
use deedlog_proto::HookRequest;
use parking_lot::Mutex;

use crate::session::MAX_PATH_BYTES;

const MOST_KEPT: usize = 64;
const MAX_OWN_PATHS: usize = 32;

/// Other machines' rules, compiled.
#[derive(Default)]
pub(crate) struct Machines(Mutex<HashMap<Vec<Rule>, Arc<RuleSet>>>);

impl Machines {
    /// Takes that part out of the request.
    pub(crate) async fn side_of(&self, request: &mut HookRequest) -> Result<Arc<HookSide>, Error> {
        let machine = request.machine.take().unwrap_or_default();
        let paths =
            machine.own.iter().chain([&machine.home, &machine.temp, &machine.linked_workspace]);
        let longest = paths.map(String::len).max().unwrap_or(0);
        if machine.own.len() > MAX_OWN_PATHS || longest > MAX_PATH_BYTES {
            return Err(Error::Invalid(format!(
                "a machine names at most {MAX_OWN_PATHS} paths of {MAX_PATH_BYTES} bytes"
            )));
        }
        let rules = deedlog_proto::Rule::parse_all(std::mem::take(&mut request.rules));
        Ok(Arc::new(HookSide {
            surroundings: machine.around(&request.session.clone().unwrap_or_default()),
            require_for: std::mem::take(&mut request.require_for),
            rules: self.compiled(rules.map_err(Error::Invalid)?).await?,
            has_guards: !request.without_guards,
        }))
    }

    async fn compiled(&self, rules: Vec<Rule>) -> Result<Arc<RuleSet>, Error> {
        if let Some(known) = self.0.lock().get(&rules) {
            return Ok(Arc::clone(known));
        }
        let compiled = tokio::task::spawn_blocking(move || RuleSet::check(&rules)).await;
        let set = compiled.map_err(|error| Error::Failed(error.to_string()))?;
        let set = Arc::new(
            set.map_err(|error| Error::Invalid(format!("in this machine's config, {error}")))?,
        );
        let mut known = self.0.lock();
        if known.len() >= MOST_KEPT {
            known.clear();
        }
        known.insert(set.rules().to_vec(), Arc::clone(&set));
        Ok(set)
    }
}
