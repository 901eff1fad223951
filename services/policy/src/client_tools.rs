//! The tools that coding agents have of their own: the class of each, and the files that a call names.

use std::path::{Component, Path, PathBuf};

use deedlog_events::call::{Class, ClassSource};
use serde_json::Value;

use crate::shell::{self, is_in};

const SHELLS: &str = "Bash bash Shell run_shell_command Monitor";
/// They read, or change nothing but the conversation. A subagent's calls are decided one by one.
const READERS: &str = "Read Glob Grep LS NotebookRead LSP WebFetch WebSearch ToolSearch Skill Agent Task \
    TodoRead TodoWrite TaskCreate TaskGet TaskList TaskUpdate TaskOutput BashOutput AskUserQuestion \
    EnterPlanMode ExitPlanMode ListAgents ListMcpResourcesTool ReadMcpResourceTool CronList ReadLints SemanticSearch \
    view_image update_plan web_search tool_search request_user_input spawn_agent wait_agent close_agent \
    read_file read_many_files list_directory glob grep_search search_file_content google_web_search web_fetch \
    write_todos ask_user activate_skill enter_plan_mode exit_plan_mode get_internal_docs update_topic \
    invoke_agent codebase_investigator cli_help complete_task \
    view grep rg read_bash list_bash read_agent list_agents task skill report_intent update_todo \
    fetch_copilot_cli_documentation";
const WRITERS: &str = "Edit MultiEdit Write NotebookEdit StrReplace EditNotebook apply_patch replace \
    write_file save_memory edit create str_replace_editor SendMessage CronCreate EnterWorktree ScheduleWakeup \
    write_stdin write_bash write_agent send_input";
/// They change only the files that they name.
const EDITORS: &str = "Edit MultiEdit Write NotebookEdit StrReplace EditNotebook apply_patch replace write_file edit \
    create str_replace_editor Delete";
const DESTROYERS: &str = "Delete KillShell TaskStop stop_bash CronDelete";

const PATH_KEYS: [&str; 7] = [
    "file_path",
    "path",
    "notebook_path",
    "absolute_path",
    "dir_path",
    "target_file",
    "target_notebook",
];
const PATCH_MARKS: [&str; 4] =
    ["*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"];
const MAX_PATHS: usize = 1000;
pub(crate) const MAX_PATH_BYTES: usize = 4096;
/// A model writes these anew when it tries a call again, and they do not change what the call does.
const REMARKS: [&str; 8] = [
    "description",
    "instruction",
    "explanation",
    "justification",
    "timeout",
    "timeout_ms",
    "initial_wait",
    "wait_for_previous",
];

/// None for a tool that is not known.
pub fn class(tool: &str, arguments: &Value) -> Option<(Class, ClassSource)> {
    if is_shell(tool) {
        let class = arguments["command"].as_str().map_or(Class::Destructive, shell::class);
        return Some((class, ClassSource::Command));
    }
    let deletes = patch_lines(tool, arguments).any(|line| line.starts_with("*** Delete File:"));
    let classes = [
        (Class::Destructive, deletes || is_in(DESTROYERS, tool)),
        (Class::Write, is_in(WRITERS, tool)),
        (Class::Read, is_in(READERS, tool)),
    ];
    classes.into_iter().find(|(_, applies)| *applies).map(|(class, _)| (class, ClassSource::Client))
}

/// Whether a call changes only the files that [`paths`] gives.
pub fn is_editor(tool: &str) -> bool {
    is_in(EDITORS, tool)
}

/// Whether a tool gives its `command` to a shell.
pub fn is_shell(tool: &str) -> bool {
    is_in(SHELLS, tool)
}

/// The line that a call gives to a shell.
pub fn shell_line<'a>(tool: &str, arguments: &'a Value) -> Option<&'a str> {
    arguments["command"].as_str().filter(|_| is_shell(tool))
}

/// The files that a call names, each absolute where `folder` is.
pub fn paths(tool: &str, arguments: &Value, folder: &str) -> Vec<String> {
    let named = PATH_KEYS.iter().filter_map(|key| arguments[key].as_str());
    let patched = patched_files(tool, arguments);
    let paths = named.chain(patched).filter(|path| (1..=MAX_PATH_BYTES).contains(&path.len()));
    let absolute = paths.take(MAX_PATHS).map(|path| normalise(&Path::new(folder).join(path)));
    absolute.map(|path| path.display().to_string()).collect()
}

/// What an approval of the call is bound to.
pub fn without_remarks(arguments: &Value) -> Value {
    let mut arguments = arguments.clone();
    if let Some(members) = arguments.as_object_mut() {
        members.retain(|name, _| !REMARKS.contains(&name.as_str()));
    }
    arguments
}

/// With no `.` and no `..`. It asks no file system, and so follows no link.
pub fn normalise(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if normal.file_name().is_some() || normal.has_root() => {
                normal.pop();
            }
            part => normal.push(part),
        }
    }
    normal
}

pub(crate) fn patched_files<'a>(
    tool: &str,
    arguments: &'a Value,
) -> impl Iterator<Item = &'a str> + use<'a> {
    patch_lines(tool, arguments).filter_map(|line| {
        PATCH_MARKS.iter().find_map(|mark| line.strip_prefix(mark)).map(str::trim)
    })
}

fn patch_lines<'a>(tool: &str, arguments: &'a Value) -> impl Iterator<Item = &'a str> + use<'a> {
    let texts = [arguments, &arguments["command"], &arguments["input"], &arguments["patch"]];
    let patch = texts.into_iter().find_map(Value::as_str).filter(|_| tool == "apply_patch");
    patch.unwrap_or_default().lines().map(str::trim_start)
}
