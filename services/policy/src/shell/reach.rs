//! What a line plainly does beyond the files of its workspace, which no snapshot takes back.

use std::path::{Path, PathBuf};

use deedlog_events::call::Class;

use super::effects::changed_files;
use super::{Command, Script, class_of_command, class_of_output, git, is_in};
use crate::client_tools::normalise;

const SENDERS: &str = "curl wget http https xh ssh scp sftp ftp nc mail sendmail gh glab aws gcloud gsutil az \
    kubectl helm terraform tofu pulumi ansible ansible-playbook fly flyctl vercel netlify heroku wrangler twine";
const SERVICES: &str = "psql mysql mariadb mongosh redis-cli docker podman docker-compose systemctl launchctl \
    service crontab kill pkill killall apt apt-get dnf yum pacman apk brew";
const SHOWN_CHARS: usize = 100;

/// Each in a few words. It cannot know what a program does inside.
pub fn beyond_workspace(line: &str, folder: &Path, workspace: &Path) -> Vec<String> {
    let script = Script::parse(line);
    let mut found = Vec::new();
    let mut here = folder.to_owned();
    let outside = |here: &Path, path: &str| {
        let is_at_home =
            ["~", "$HOME", "${HOME}"].iter().any(|home| path.split('/').next() == Some(home));
        let path = if is_at_home { PathBuf::from(path) } else { normalise(&here.join(path)) };
        (!path.starts_with(workspace))
            .then(|| format!("a path outside the workspace: {}", path.display()))
    };
    for command in script.commands.iter().filter(|command| !command.only_wraps) {
        if command.program() == "cd" {
            let to = command.operands().next().unwrap_or("~");
            here = if to.starts_with('~') { to.into() } else { normalise(&here.join(to)) };
        } else if class_of_command(command) != Class::Read {
            let shown: String = command.argv.join(" ").chars().take(SHOWN_CHARS).collect();
            let elsewhere = (here != folder && !here.starts_with(workspace))
                .then_some("a command outside the workspace");
            found.extend(kind(command).or(elsewhere).map(|kind| format!("{kind}: {shown}")));
            let changed = changed_files(command).into_iter().map(|(_, path)| path);
            let changed = changed.filter(|path| class_of_output(path) != Class::Read);
            found.extend(changed.filter_map(|path| outside(&here, path)));
        }
    }
    let written = script.outputs.iter().filter(|path| class_of_output(path) != Class::Read);
    found.extend(written.filter_map(|path| outside(&here, path)));
    found
}

fn kind(command: &Command) -> Option<&'static str> {
    let program = command.program();
    if program == "git" && git::pushes(command) {
        Some("a push")
    } else if is_in("npm pnpm yarn cargo poetry uv", program) && command.has_word("publish") {
        Some("a release")
    } else if is_in(SENDERS, program) {
        Some("a request")
    } else {
        is_in(SERVICES, program).then_some("a change to a service or the system")
    }
}
