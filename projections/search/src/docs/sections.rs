//! Cuts a file into sections: at Markdown's headings, and wherever one grows too long for an answer.

use std::ops::Range;
use std::path::Path;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use serde::Serialize;

use crate::{Entry, ToolText};

/// In all the docs.
pub(super) const MAX_SECTIONS: usize = 200_000;
const MAX_SECTION_CHARS: usize = 3000;
const MAX_TITLE_CHARS: usize = 200;

#[derive(Clone, Copy)]
pub(super) enum Format {
    Markdown,
    Text,
}

impl Format {
    pub(super) fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "md" | "markdown" | "mdx" => Some(Self::Markdown),
            "txt" | "text" | "rst" | "adoc" => Some(Self::Text),
            _ => None,
        }
    }
}

/// A heading, or at level 0 the start of the file with its front matter.
struct Heading {
    level: usize,
    title: String,
    span: Range<usize>,
}

/// `file` is the whole file as one section. None where it has more headings than all docs may.
pub(super) fn split(file: &Section, format: Format) -> Option<Vec<Section>> {
    let text = &file.content;
    let mut headings = vec![Heading { level: 0, title: file.title.clone(), span: 0..0 }];
    if let Format::Markdown = format {
        find_headings(text, &mut headings)?;
    }
    let mut sections = Vec::new();
    let mut above = Vec::<&Heading>::new();
    let mut line = 1;
    let mut counted = 0;
    let short = |heading: &Heading| heading.title.trim().chars().take(MAX_TITLE_CHARS).collect();
    for (at, heading) in headings.iter().enumerate() {
        above.retain(|outer| outer.level < heading.level);
        let next = headings.get(at + 1);
        let mut parts =
            parts(text, heading.span.end..next.map_or(text.len(), |next| next.span.start));
        // A bare heading is found through those under it, or else by itself.
        if parts.is_empty()
            && heading.level > 0
            && next.is_none_or(|next| next.level <= heading.level)
        {
            parts.push(heading.span.end..heading.span.end);
        }
        for (number, part) in parts.into_iter().enumerate() {
            let start =
                if number == 0 && heading.level > 0 { heading.span.start } else { part.start };
            line += text[counted..start].matches('\n').count();
            counted = start;
            sections.push(Section {
                path: file.path.clone(),
                folder: file.folder.clone(),
                line,
                title: short(heading),
                content: text[part].to_owned(),
                trail: above.iter().copied().map(short).collect(),
            });
        }
        // The file's name is a poor title, so it heads only what has no other.
        above.extend((heading.level > 0 || heading.title != file.title).then_some(heading));
    }
    Some(sections)
}

fn find_headings(text: &str, headings: &mut Vec<Heading>) -> Option<()> {
    // The parser would also take any later text between two rules for front matter.
    let front_matter = Options::ENABLE_YAML_STYLE_METADATA_BLOCKS
        | Options::ENABLE_PLUSES_DELIMITED_METADATA_BLOCKS;
    if let Some((Event::Start(Tag::MetadataBlock(_)), span)) =
        Parser::new_ext(text, front_matter).into_offset_iter().next()
    {
        let title = text[span.clone()].lines().find_map(|line| {
            let value = line.strip_prefix("title")?.trim_start().strip_prefix([':', '='])?;
            Some(value.trim().trim_matches(['"', '\'']).to_owned())
        });
        headings[0] = Heading { level: 0, title: title.unwrap_or(headings[0].title.clone()), span };
    }
    let start = headings[0].span.end;
    let mut open = None;
    for (event, span) in Parser::new_ext(&text[start..], Options::ENABLE_TABLES).into_offset_iter()
    {
        match (event, &mut open) {
            (Event::Start(Tag::Heading { level, .. }), _) => {
                let span = start + span.start..start + span.end;
                open = Some(Heading { level: level as usize, title: String::new(), span });
            }
            (Event::Text(words) | Event::Code(words), Some(heading)) => heading.title += &words,
            (Event::SoftBreak, Some(heading)) => heading.title.push(' '),
            (Event::End(TagEnd::Heading(_)), _) if headings.len() > MAX_SECTIONS => return None,
            (Event::End(TagEnd::Heading(_)), _) => headings.extend(open.take()),
            _ => {}
        }
    }
    Some(())
}

/// The span without blank space at its ends, cut after paragraphs, or else lines, sentences or words.
fn parts(text: &str, span: Range<usize>) -> Vec<Range<usize>> {
    let mut parts = Vec::new();
    let mut rest = text[span.clone()].trim_start();
    while !rest.is_empty() {
        let length = rest.char_indices().nth(MAX_SECTION_CHARS).map_or(rest.len(), |(most, _)| {
            let cut = |gap: &str| Some(rest[..most].rfind(gap).filter(|at| *at > most / 3)? + 1);
            ["\n\n", "\n", ". ", " "].into_iter().find_map(cut).unwrap_or(most)
        });
        let start = span.end - rest.len();
        parts.push(start..start + rest[..length].trim_end().len());
        rest = rest[length..].trim_start();
    }
    parts
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Section {
    /// Within `folder`.
    pub path: String,
    pub folder: String,
    /// Where the section begins, counting from 1.
    pub line: usize,
    pub title: String,
    pub content: String,
    /// The titles above its own, the outermost first.
    #[serde(skip)]
    pub(super) trail: Vec<String>,
}

impl Section {
    pub(super) fn entry(&self) -> Entry {
        let Self { path, title, content, .. } = self;
        let trail = self.trail.join(": ");
        Entry {
            meaning: format!("{trail}: {title}\n{content}").trim_start_matches(": ").to_owned(),
            words: ToolText {
                name: title.clone(),
                description: format!("{trail} {content}"),
                parameters: path.rsplit_once('.').map_or(&**path, |(stem, _)| stem).to_owned(),
            },
        }
    }
}
