//! The files of the folders, as they are now. Only one that may have changed is read again.

use std::collections::{HashMap, HashSet};
use std::fs::{self, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use deedlog_events::open_text;
use walkdir::{DirEntry, WalkDir};

use super::Section;
use super::sections::{self, Format, MAX_SECTIONS};

const MAX_FILE_BYTES: u64 = 8 * 1024 * 1024;
const MAX_TOTAL_BYTES: u64 = 64 * 1024 * 1024;
/// Files and folders of any kind.
const MAX_ENTRIES: usize = 200_000;
const MAX_WARNINGS: usize = 10;
/// File times are coarse, so a file this fresh can change again and keep its stamp.
const SETTLING: Duration = Duration::from_secs(2);

pub(super) struct Folders {
    roots: Vec<PathBuf>,
    known: HashMap<PathBuf, (Stamp, Vec<Arc<Section>>)>,
}

/// The inode, the length, and when either or the content last changed.
#[derive(PartialEq)]
struct Stamp(u64, u64, Duration);

impl Folders {
    pub(super) fn new(roots: Vec<PathBuf>) -> Self {
        Self { roots, known: HashMap::new() }
    }

    /// Every section, and a warning for what is left out.
    pub(super) fn read(&mut self) -> (Vec<Arc<Section>>, Vec<String>) {
        let mut sections = Vec::new();
        let mut warnings = Vec::new();
        let mut before = std::mem::take(&mut self.known);
        let mut room = MAX_TOTAL_BYTES;
        for (root, path, format) in list(&self.roots, &mut warnings) {
            let mut read = || {
                let metadata = fs::metadata(&path)?;
                ensure!(metadata.len() <= MAX_FILE_BYTES, "it is over {MAX_FILE_BYTES} bytes");
                ensure!(metadata.len() <= room, "the docs are over {MAX_TOTAL_BYTES} bytes in all");
                room -= metadata.len();
                let stamp = Stamp::of(&metadata);
                let is_settled = stamp.is_settled();
                let its = match before.remove(&path).filter(|(old, _)| *old == stamp) {
                    Some((_, its)) => its,
                    None => read_file(&root, &path, format)?,
                };
                ensure!(sections.len() + its.len() <= MAX_SECTIONS, too_many_sections());
                sections.extend(its.iter().cloned());
                self.known.extend(is_settled.then(|| (path.clone(), (stamp, its))));
                Ok(())
            };
            warnings.extend(read().err().map(|cause| left_out(&path, cause)));
        }
        if warnings.len() > MAX_WARNINGS {
            let more = warnings.split_off(MAX_WARNINGS).len();
            warnings.push(format!("{more} more are left out"));
        }
        (sections, warnings)
    }
}

/// Each file once, with its folder. Links are not followed, since one could lead out of the folder.
fn list(roots: &[PathBuf], warnings: &mut Vec<String>) -> Vec<(PathBuf, PathBuf, Format)> {
    let mut files = Vec::new();
    let mut seen = HashSet::new();
    let is_wanted = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(name.starts_with('.') || name == "node_modules")
    };
    for root in roots {
        let root = root.canonicalize().unwrap_or_else(|_| root.clone());
        let folder = root.parent().filter(|_| root.is_file()).unwrap_or(&root);
        let mut entries =
            WalkDir::new(&root).sort_by_file_name().into_iter().filter_entry(is_wanted);
        for entry in entries.by_ref().take(MAX_ENTRIES) {
            match entry
                .map(|entry| (Format::of(entry.path()), entry.file_type(), entry.into_path()))
            {
                Ok((Some(format), kind, path)) if kind.is_file() && seen.insert(path.clone()) => {
                    files.push((folder.to_owned(), path, format));
                }
                Ok((Some(_), kind, path)) if kind.is_symlink() => {
                    warnings.push(left_out(&path, "it is a symbolic link"));
                }
                Ok(_) => {}
                Err(error) => {
                    let cause = error.io_error().map_or(error.to_string(), ToString::to_string);
                    warnings.push(left_out(error.path().unwrap_or(&root), cause));
                }
            }
        }
        warnings.extend(entries.next().map(|_| {
            format!("{} has over {MAX_ENTRIES} entries; the rest are left out", root.display())
        }));
    }
    files
}

fn read_file(folder: &Path, path: &Path, format: Format) -> Result<Vec<Arc<Section>>> {
    let text = match io::read_to_string(open_text(fs::File::open(path)?.take(MAX_FILE_BYTES))) {
        Err(error) if error.kind() == io::ErrorKind::InvalidData => {
            bail!("it is not UTF-8; save it as UTF-8")
        }
        text => text?,
    };
    // An export may leave a stray NUL in a text.
    let is_text = text.matches('\0').count() <= text.len() / 10;
    ensure!(is_text, "it is not text, or is UTF-16 without a byte-order mark");
    let file = Section {
        path: path.strip_prefix(folder)?.display().to_string(),
        folder: folder.display().to_string(),
        line: 1,
        title: path.file_stem().unwrap_or_default().display().to_string(),
        content: text.replace('\0', "").replace("\r\n", "\n").replace('\r', "\n"),
        trail: Vec::new(),
    };
    let sections = sections::split(&file, format).with_context(too_many_sections)?;
    Ok(sections.into_iter().map(Arc::new).collect())
}

fn too_many_sections() -> String {
    format!("the docs are over {MAX_SECTIONS} sections in all")
}

fn left_out(path: &Path, cause: impl std::fmt::Display) -> String {
    format!("{} is left out: {cause}", path.display())
}

impl Stamp {
    fn of(file: &Metadata) -> Self {
        let changed = Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32);
        Self(file.ino(), file.len(), changed)
    }

    fn is_settled(&self) -> bool {
        SystemTime::UNIX_EPOCH.elapsed().is_ok_and(|now| now.abs_diff(self.2) > SETTLING)
    }
}
