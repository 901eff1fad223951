//! Doc files as people write and save them.

use std::fs;
use std::path::Path;

use deedlog_search::{Docs, Found, Ranker};
use tempfile::tempdir;

const GUIDE: &str = "---\ntitle: \"Café guide\"\n---\nKettle preface.\n\n# Brewing\n## The `kettle`\nBoil it – naïvely, à la façon du café.\n\
    ```sh\n# not a kettle heading\n```\n\n---\nKettle care\n---\nDescale it.\n\n## Kettle colours\n";

async fn search(folder: &Path, query: &str) -> Found {
    let ranker = Ranker::new(None, folder.join("unused"));
    Docs::new(vec![folder.to_owned()], ranker).search(query, 100).await.unwrap()
}

/// The line, title and content of each section about kettles, in the file's order.
async fn sections(name: &str, bytes: &[u8]) -> Vec<(usize, String, String)> {
    let dir = tempdir().unwrap();
    fs::write(dir.path().join(name), bytes).unwrap();
    let found = search(dir.path(), "kettle").await.sections.into_iter();
    let mut sections: Vec<_> =
        found.map(|(one, _)| (one.line, one.title.clone(), one.content.clone())).collect();
    sections.sort();
    sections
}

#[tokio::test]
async fn markdown_is_cut_at_its_headings_and_not_in_code_or_front_matter() {
    let expected = [
        (4, "Café guide", "Kettle preface."),
        (
            7,
            "The kettle",
            "Boil it – naïvely, à la façon du café.\n```sh\n# not a kettle heading\n```\n\n---",
        ),
        (14, "Kettle care", "Descale it."),
        (18, "Kettle colours", ""),
    ];
    let expected = expected.map(|(line, title, content)| (line, title.into(), content.into()));
    assert_eq!(sections("guide.md", GUIDE.as_bytes()).await, expected);
}

#[tokio::test]
async fn a_file_reads_the_same_however_it_was_saved() {
    let windows = GUIDE.replace('\n', "\r\n");
    let saved: [Vec<u8>; 4] = [
        GUIDE.replace("it.", "it.\0").into(),
        format!("\u{feff}{windows}").into(),
        GUIDE.replace('\n', "\r").into(),
        format!("\u{feff}{windows}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    let clean = sections("guide.md", GUIDE.as_bytes()).await;
    for bytes in saved {
        assert_eq!(sections("GUIDE.MD", &bytes).await, clean);
    }
}

#[tokio::test]
async fn a_long_text_is_cut_between_paragraphs_and_loses_nothing() {
    let paragraphs: Vec<_> =
        (0..40).map(|n| format!("# {n} {}", "kettle é ".repeat(30).trim())).collect();
    let text = paragraphs.join("\n\n");
    let parts = sections("notes.txt", text.as_bytes()).await;
    assert!(
        parts.iter().all(|(_, title, content)| title == "notes" && content.chars().count() <= 3000)
    );
    assert_eq!(Vec::from_iter(parts.into_iter().map(|part| part.2)).join("\n\n"), text);
}

#[tokio::test]
async fn what_cannot_be_read_is_named_and_costs_only_itself() {
    let dir = tempdir().unwrap();
    let outside = tempdir().unwrap();
    fs::create_dir(dir.path().join(".git")).unwrap();
    for file in ["good.md", ".git/hidden.md", "code.rs"].map(|name| dir.path().join(name)) {
        fs::write(file, "kettle").unwrap();
    }
    fs::write(dir.path().join("binary.txt"), "kettle\0\u{1}").unwrap();
    fs::write(dir.path().join("latin1.md"), b"kettle caf\xe9").unwrap();
    fs::File::create(dir.path().join("huge.md")).unwrap().set_len(8 * 1024 * 1024 + 1).unwrap();
    fs::write(outside.path().join("private.md"), "kettle").unwrap();
    std::os::unix::fs::symlink(outside.path().join("private.md"), dir.path().join("link.md"))
        .unwrap();
    std::os::unix::fs::symlink(outside.path(), dir.path().join("linked")).unwrap();

    let found = search(dir.path(), "kettle").await;
    assert_eq!(Vec::from_iter(found.sections.iter().map(|(one, _)| &one.path)), ["good.md"]);
    let warnings = found.warnings.join("\n");
    for named in [
        "binary.txt is left out: it is not text",
        "huge.md is left out: it is over",
        "latin1.md is left out: it is not UTF-8",
        "link.md is left out",
    ] {
        assert!(warnings.contains(named), "{warnings}");
    }
}
