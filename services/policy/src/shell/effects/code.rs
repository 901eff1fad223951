//! A program that is given on the line, as with `python -c`. Only calls with constant arguments are seen.

use std::sync::LazyLock;

use regex::Regex;

use super::walk::Walk;
use super::{EffectKind, drops_data};
use crate::shell::is_in;

const TREE_DELETERS: &str =
    "rmtree rmSync rmdirSync rm_rf rm_r remove_tree remove_dir removeSync rimraf";
const SHELL_CALLS: &str =
    "system popen run call check_call check_output Popen execSync exec shell_exec";
const SQL_CALLS: &str = "execute executescript exec query";
const DROPPERS: &str = "drop_database dropDatabase flushall flushdb";
const FILE_CHANGERS: &str =
    "write write_text writeFile writeFileSync appendFileSync dump remove unlink unlinkSync rename";
/// They give the path that they are given.
const PATH_CALLS: &str = "Path expanduser expandvars abspath realpath resolve join str text r f";
const HOME_CALLS: &str = "home homedir HOME";

/// A text, a comment or a name with its dots.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let texts =
        r#"(?s:"{3}(.*?)"{3}|'{3}(.*?)'{3})|"((?:[^"\\\n]|\\.)*)"|'((?:[^'\\\n]|\\.)*)'|`([^`]*)`"#;
    Regex::new(&format!(r"{texts}|#.*|([A-Za-z_$][A-Za-z0-9_.]*)")).expect("a valid pattern")
});

#[derive(Clone, Copy)]
enum Token<'a> {
    Text(&'a str),
    /// Its last part.
    Name(&'a str),
}

impl<'a> Token<'a> {
    fn text(&self) -> Option<&'a str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    fn is_one_of(&self, names: &str) -> bool {
        matches!(self, Self::Name(name) if is_in(names, name))
    }
}

impl Walk<'_> {
    pub(super) fn follow_code(&mut self, code: &str) {
        let tokens = tokens(code);
        for (at, token) in tokens.iter().enumerate() {
            if matches!(token, Token::Text(_)) {
                continue;
            }
            let mut arguments = tokens[at + 1..]
                .iter()
                .take(16)
                .skip_while(|it| it.is_one_of(PATH_CALLS))
                .peekable();
            let is_at_home = arguments.peek().is_some_and(|it| it.is_one_of(HOME_CALLS));
            let texts: Vec<&str> = arguments.map_while(Token::text).collect();
            let first = texts.first().copied();
            if token.is_one_of(TREE_DELETERS)
                && let Some(path) = first.or(is_at_home.then_some("~"))
            {
                self.change(EffectKind::DeleteTree, path);
            }
            if token.is_one_of(SHELL_CALLS) && first.is_some() {
                self.follow_line(&texts.join(" "));
            }
            let drops = token.is_one_of(SQL_CALLS) && first.is_some_and(drops_data);
            if token.is_one_of(DROPPERS) || drops && !code.contains(":memory:") {
                self.add(EffectKind::DropDatabase, "code");
            }
        }
        if tokens.iter().any(|token| token.is_one_of(FILE_CHANGERS)) {
            let paths =
                tokens.iter().filter_map(Token::text).filter(|text| text.starts_with(['/', '~']));
            paths.for_each(|path| self.change_if_own(path));
        }
    }
}

fn tokens(code: &str) -> Vec<Token<'_>> {
    let found = TOKEN.captures_iter(code).filter_map(|found| {
        let (group, part) =
            found.iter().enumerate().skip(1).find_map(|(at, it)| Some((at, it?.as_str())))?;
        let is_name = group == found.len() - 1;
        Some(if is_name { Token::Name(part.rsplit('.').next()?) } else { Token::Text(part) })
    });
    found.collect()
}
