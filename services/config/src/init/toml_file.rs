//! Codex's file. Its servers are edited as JSON, and only what differs is then written into the TOML.

use serde_json::Value;
use toml_edit::{DocumentMut, InlineTable, Item, Table, TableLike};

use crate::listing::CODEX_LIST;
use crate::source::Source;

const SERVERS: &str = CODEX_LIST[0];

pub(super) struct TomlFile {
    now: Source,
    /// A server that comes back unchanged is taken from these, with its comments.
    pub(super) earlier: Vec<Source>,
}

impl TomlFile {
    pub(super) fn new(source: &Source) -> Self {
        Self { now: source.clone(), earlier: Vec::new() }
    }

    /// Its servers, in a JSON file.
    pub(super) fn as_json(&self) -> String {
        let servers = self.now.root.get(SERVERS).map(|servers| (SERVERS, servers.clone()));
        format!("{:#}", Value::from_iter(servers))
    }

    /// The file's text, with the servers of `json`.
    pub(super) fn with(&self, json: &Value) -> String {
        let mut document: DocumentMut = self.now.text.parse().expect("it was parsed before");
        let mut trailing = document.trailing().as_str().unwrap_or_default().to_owned();
        for (name, _) in
            members(&self.now.root[SERVERS]).filter(|(name, _)| json[SERVERS][name].is_null())
        {
            trailing += &take_loose_comments(&mut document[SERVERS][name]);
        }
        document.set_trailing(trailing);
        let list = document.entry(SERVERS).or_insert_with(unnamed_table);
        if let Some(list) = list.as_table_like_mut() {
            self.update(list, &json[SERVERS]);
        }
        let text = document.to_string();
        if self.now.text.contains("\r\n") {
            text.replace("\r\n", "\n").replace('\n', "\r\n")
        } else {
            text
        }
    }

    fn update(&self, list: &mut dyn TableLike, wanted: &Value) {
        let before = &self.now.root[SERVERS];
        for (name, _) in members(before).filter(|(name, _)| wanted[name].is_null()) {
            list.remove(name);
        }
        for (name, entry) in members(wanted) {
            let Some(table) = list.get_mut(name).and_then(Item::as_table_like_mut) else {
                if before[name].is_null() {
                    list.insert(name, self.as_it_was(name, entry).unwrap_or_else(|| table(entry)));
                }
                continue;
            };
            for (key, changed) in members(entry).filter(|(key, it)| before[name][key] != **it) {
                table.insert(key, Item::Value(value(changed)));
            }
        }
    }

    fn as_it_was(&self, name: &str, entry: &Value) -> Option<Item> {
        let earlier = self.earlier.iter().rfind(|it| it.root[SERVERS][name] == *entry)?;
        let document: DocumentMut = earlier.text.parse().ok()?;
        let mut item = document.get(SERVERS)?.get(name)?.clone();
        take_loose_comments(&mut item);
        unplace(&mut item);
        Some(item)
    }
}

/// A whole file, with no comments.
pub(super) fn render(root: &Value) -> String {
    let mut document = DocumentMut::new();
    for (key, member) in members(root) {
        let is_list = key == SERVERS && member.is_object();
        document[key] = if is_list { unnamed_table() } else { table(member) };
        for (name, entry) in members(member).filter(|_| is_list) {
            document[key][name] = table(entry);
        }
    }
    document.to_string()
}

/// Those above a table that a blank line parts from it are not about it, and stay in the file.
fn take_loose_comments(item: &mut Item) -> String {
    let Some(decor) = item.as_table_mut().map(Table::decor_mut) else { return String::new() };
    let above =
        decor.prefix().and_then(|text| text.as_str()).unwrap_or_default().replace("\r\n", "\n");
    let Some((loose, own)) = above.rsplit_once("\n\n") else { return String::new() };
    decor.set_prefix(format!("\n{own}"));
    format!("{loose}\n")
}

/// A table remembers its place in the file that it came from.
fn unplace(item: &mut Item) {
    if let Some(table) = item.as_table_mut() {
        table.set_position(None);
        table.iter_mut().for_each(|(_, item)| unplace(item));
    }
}

fn unnamed_table() -> Item {
    let mut table = Table::new();
    table.set_implicit(true);
    Item::Table(table)
}

fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten().filter(|(_, member)| !member.is_null())
}

fn table(json: &Value) -> Item {
    match value(json) {
        toml_edit::Value::InlineTable(inline) => Item::Table(inline.into_table()),
        other => Item::Value(other),
    }
}

fn value(json: &Value) -> toml_edit::Value {
    match json {
        Value::Object(_) => {
            InlineTable::from_iter(members(json).map(|(key, it)| (key, value(it)))).into()
        }
        Value::Array(items) => items.iter().map(value).collect(),
        Value::String(text) => text.into(),
        other => other.to_string().parse().unwrap_or_else(|_| other.to_string().into()),
    }
}
