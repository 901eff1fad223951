//! Where a hook's calls are made, from what it says of its run and its machine.

use deedlog_events::ruling::Surroundings;

use crate::{AgentSession, HookMachine};

impl HookMachine {
    pub fn around(self, session: &AgentSession) -> Surroundings {
        let workspace = [session.workspace.clone(), self.linked_workspace];
        Surroundings {
            folder: session.folder.clone(),
            workspace: workspace.into_iter().filter(|path| !path.is_empty()).collect(),
            home: self.home,
            temp: self.temp,
            own: self.own,
            project: session.project.parse().ok(),
        }
    }
}
