//! Whether a coding agent's settings have it recorded.

use std::path::Path;

use deedlog_events::origin::Client;
use serde_json::Value;

use super::layout::Layout;
use super::{codex, hooks};
use crate::ConfigError;
use crate::source::Source;

/// The settings by which a client runs no hook, each with the value that says so.
const SWITCHES: [(&str, bool); 4] = [
    ("/disableAllHooks", true),
    ("/hooksConfig/enabled", false),
    ("/features/hooks", false),
    ("/features/codex_hooks", false),
];

pub enum Standing {
    /// It has no hook of deedlog's.
    NotSetUp,
    /// With what its user must do.
    Hindered(String),
    /// With the URL of a team's ledger, where it records there.
    Recorded(Option<String>),
}

pub fn standing(client: Client) -> Standing {
    examine(client).unwrap_or_else(|error| Standing::Hindered(error.to_string()))
}

fn examine(client: Client) -> Result<Standing, ConfigError> {
    let layout = Layout::of(client)?;
    let file = Source::read_or_empty(&layout.hooks)?;
    let found: Vec<_> = hooks::events(client).map(|event| find(&file, event)).collect();
    let again = format!("run `deedlog init --client {client} --write` again");
    let Some(Some((place, handler))) = found.first().filter(|_| found.iter().all(Option::is_some))
    else {
        let has_some = found.iter().any(Option::is_some);
        return Ok(if has_some {
            Standing::Hindered(format!("some of its hooks are gone; {again}"))
        } else {
            Standing::NotSetUp
        });
    };
    let words = hooks::words_of(handler).unwrap_or_default();
    let value_of = |flag: &str| words.iter().skip_while(|word| *word != flag).nth(1);
    let mut needed =
        [words.first(), value_of("--config"), value_of("--key-file")].into_iter().flatten();
    let settings = if client == Client::Codex {
        Source::read_or_empty(&layout.servers)?
    } else {
        file.clone()
    };
    let switch = SWITCHES
        .iter()
        .find(|(pointer, off)| settings.root.pointer(pointer) == Some(&Value::Bool(*off)));
    Ok(if let Some(gone) = needed.find(|path| path.contains('/') && !Path::new(path).exists()) {
        Standing::Hindered(format!("its hooks need {gone}, which is gone; {again}"))
    } else if let Some((pointer, _)) = switch {
        let name = pointer[1..].replace('/', ".");
        Standing::Hindered(format!(
            "its hooks are switched off by {name} in {}",
            settings.path.display()
        ))
    } else if client == Client::Codex && !codex::trusts(&settings, &layout.hooks, *place, handler) {
        Standing::Hindered(
            "it skips hooks until you trust them. Start Codex, and review deedlog's under /hooks"
                .into(),
        )
    } else {
        Standing::Recorded(value_of("--url").cloned())
    })
}

/// deedlog's handler of an event, with its group's place and its own.
fn find<'a>(file: &'a Source, event: &str) -> Option<((usize, usize), &'a Value)> {
    file.root["hooks"][event].as_array()?.iter().enumerate().find_map(|(group, item)| {
        let mut handlers = hooks::handlers(item).iter().enumerate();
        handlers
            .find(|(_, handler)| hooks::words_of(handler).is_some())
            .map(|(index, handler)| ((group, index), handler))
    })
}
