//! Edits a file's lists of servers and its search model, and leaves its comments and layout alone.

use std::fmt;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::Value;

use super::toml_file::TomlFile;
use crate::ConfigError;
use crate::listing::{List, USUAL_LIST, lists};
use crate::source::{Source, is_toml, parse_value};

pub(super) struct Document {
    root: CstRootNode,
    /// Those that the file had, and the usual one.
    lists: Vec<List<'static>>,
    toml: Option<TomlFile>,
}

/// Text that goes in as it is, comments and all. A number is the one input that is not reformatted.
pub(super) fn raw(text: &str) -> CstInputValue {
    CstInputValue::Number(text.to_owned())
}

pub(super) fn parse(text: &str) -> Option<CstRootNode> {
    CstRootNode::parse(text, &ParseOptions::default()).ok()
}

/// Gives `object` this member, on one line.
pub(super) fn set(object: &CstObject, key: &str, value: &Value) {
    let value = raw(&value.to_string());
    match object.get(key) {
        Some(member) => member.set_value(value),
        None => drop(object.append(key, value)),
    }
}

impl Document {
    pub(super) fn new(source: &Source) -> Result<Self, ConfigError> {
        let toml = is_toml(&source.path).then(|| TomlFile::new(source));
        let root = parse(&toml.as_ref().map_or_else(|| source.text.clone(), TomlFile::as_json));
        let root = root.ok_or_else(|| source.error(&[], "it cannot be edited"))?;
        let mut lists = lists(&source.path, &source.root);
        lists.push(USUAL_LIST.into());
        Ok(Self { root, lists, toml })
    }

    /// `earlier` is the file as it was before each `init`, with the comments of its servers.
    pub(super) fn remember(&mut self, earlier: Vec<Source>) {
        if let Some(toml) = &mut self.toml {
            toml.earlier = earlier;
        }
    }

    /// The first list of servers that the file has, or else the usual one.
    pub(super) fn main_list(&self) -> &[&str] {
        &self.lists[0]
    }

    /// Gives an empty file an empty list of servers.
    pub(super) fn ensure_list(&self) {
        if self.root.value().is_none() {
            self.root.object_value_or_set().object_value_or_set(USUAL_LIST[0]);
        }
    }

    /// An entry, to edit.
    pub(super) fn object(&self, list: &[&str], name: &str) -> Option<CstObject> {
        let node = self.named(list, name).into_iter().next()?;
        node.as_object()
    }

    /// Changes the `moved_from` of a server that has one.
    pub(super) fn edit_origins(&self, name: &str, change: impl FnOnce(&mut Vec<Value>)) {
        let Some((list, mut entry)) = self.find(name) else { return };
        let (Some(object), Some(Value::Array(origins))) =
            (self.object(list, name), entry.get_mut("moved_from"))
        else {
            return;
        };
        change(origins);
        set(&object, "moved_from", &origins.as_slice().into());
    }

    pub(super) fn is_array(&self, list: &[&str]) -> bool {
        self.node(list).is_some_and(|node| node.as_array().is_some())
    }

    pub(super) fn count(&self, list: &[&str], name: &str) -> usize {
        self.named(list, name).len()
    }

    pub(super) fn text_of(&self, list: &[&str], name: &str) -> Option<String> {
        self.named(list, name).first().map(CstNode::to_string)
    }

    /// The entry of this name, in whichever list has it.
    pub(super) fn find(&self, name: &str) -> Option<(&[&str], Value)> {
        self.lists.iter().find_map(|list| {
            Some((&list[..], parse(&self.text_of(list, name)?)?.to_serde_value()?))
        })
    }

    /// `name`, or else `name-suffix`, or else that with a number.
    pub(super) fn free_name(&self, name: &str, suffix: &str) -> String {
        let numbered = (2..).map(|number| format!("{name}-{suffix}-{number}"));
        let mut names = [name.to_owned(), format!("{name}-{suffix}")].into_iter().chain(numbered);
        names.find(|name| self.find(name).is_none()).expect("the numbers do not run out")
    }

    pub(super) fn add(&self, list: &[&str], name: &str, entry: CstInputValue) {
        let Some(array) = self.node(list).and_then(|node| node.as_array()) else {
            let root = self.root.object_value_or_set();
            list.iter()
                .fold(root, |object, key| object.object_value_or_set(key))
                .append(name, entry);
            return;
        };
        // In an array an entry holds its own name, so raw text must be parsed to be given one.
        let scratch = parse("").expect("an empty text parses");
        scratch.set_value(entry);
        let entry = parse(scratch.to_string().trim()).expect("an entry is JSON");
        let object = entry.object_value_or_set();
        match object.get("name") {
            Some(member) => member.set_value(name.into()),
            None => drop(object.insert(0, "name", name.into())),
        }
        array.ensure_multiline();
        array.append(raw(&entry.to_string()));
    }

    pub(super) fn set_search_model(&self, model: &str) {
        let search = self.root.object_value_or_set().object_value_or_set("search");
        set(&search, "model", &model.into());
    }

    pub(super) fn remove(&self, list: &[&str], name: &str) {
        for node in self.named(list, name) {
            match node.parent().and_then(|parent| parent.as_object_prop()) {
                Some(member) => member.remove(),
                None => node.remove(),
            }
        }
    }

    fn node(&self, list: &[&str]) -> Option<CstNode> {
        list.iter().try_fold(self.root.value()?, |node, key| node.as_object()?.get(key)?.value())
    }

    fn named(&self, list: &[&str], name: &str) -> Vec<CstNode> {
        let Some(node) = self.node(list) else { return Vec::new() };
        let members = node.as_object().map(|object| object.properties()).unwrap_or_default();
        let members =
            members.into_iter().filter(|member| member.decoded_name().as_deref() == Some(name));
        let has_name = |item: &CstNode| {
            let value = parse(&item.to_string()).and_then(|item| item.to_serde_value());
            value.is_some_and(|value| value["name"] == name)
        };
        let items = node.as_array().map(|array| array.elements()).unwrap_or_default();
        members
            .filter_map(|member| member.value())
            .chain(items.into_iter().filter(has_name))
            .collect()
    }
}

impl fmt::Display for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.toml {
            // Text that went in raw becomes values only when it is parsed again.
            Some(toml) => {
                f.write_str(&toml.with(&parse_value(&self.root.to_string()).unwrap_or_default()))
            }
            None => self.root.fmt(f),
        }
    }
}
