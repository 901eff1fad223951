//! Where the transcripts are.

use std::io;
use std::path::{Path, PathBuf};

use deedlog_events::origin::Client;
use walkdir::WalkDir;

/// Those that exist.
pub fn usual_folders(client: Client) -> Vec<PathBuf> {
    let names: &[&str] = match client {
        Client::Claude => &["projects"],
        Client::Codex => &["sessions", "archived_sessions"],
        Client::Gemini => &["tmp"],
        Client::Cursor | Client::Copilot => &[],
    };
    let home = deedlog_config::client_folder(client);
    home.iter()
        .flat_map(|home| names.iter().map(|name| home.join(name)))
        .filter(|folder| folder.is_dir())
        .collect()
}

/// `path` itself, or the transcripts in it, by name and with their sizes. A conversation comes before its subagents.
pub fn find(client: Client, path: &Path) -> io::Result<Vec<(PathBuf, u64)>> {
    let is_transcript = |file: &Path| {
        let is_old_chat = client == Client::Gemini
            && file.parent().is_some_and(|folder| folder.ends_with("chats"));
        file.extension()
            .is_some_and(|it| it.eq_ignore_ascii_case("jsonl") || is_old_chat && it == "json")
    };
    let files_first =
        |entry: &walkdir::DirEntry| (entry.file_type().is_dir(), entry.file_name().to_owned());
    let mut found = Vec::new();
    for entry in WalkDir::new(path).sort_by_key(files_first) {
        let entry = entry?;
        if !entry.path().is_dir() && (entry.depth() == 0 || is_transcript(entry.path())) {
            found.push((
                entry.path().to_owned(),
                entry.path().metadata().map_or(0, |file| file.len()),
            ));
        }
    }
    Ok(found)
}
