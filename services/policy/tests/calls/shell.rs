//! The class of a shell line. The lines are text to judge, and none is run.

use deedlog_events::call::Class;
use deedlog_policy::shell::{MAX_LINE_BYTES, Script, class};

/// Each class of the file, with its lines. `⏎` stands for a line break.
#[test]
fn each_line_has_its_class() {
    let mut expected = Class::Read;
    let mut wrong = Vec::new();
    for line in include_str!("../data/shell-lines.txt").lines().filter(|line| !line.is_empty()) {
        match line.strip_prefix("## ") {
            Some(heading) => expected = heading.parse().unwrap(),
            None => {
                let found = class(&line.replace('⏎', "\n"));
                wrong.extend(
                    (found != expected).then(|| format!("{found}, not {expected}: {line}")),
                );
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// The grammar's misreadings depend on the lines around.
#[test]
fn no_two_lines_that_read_hide_a_third_that_destroys() {
    let reading = include_str!("../data/shell-lines.txt").split("## write").next().unwrap();
    let lines: Vec<String> = reading
        .lines()
        .skip(1)
        .filter(|it| !it.is_empty())
        .map(|it| it.replace('⏎', "\n"))
        .collect();
    for first in &lines {
        for last in &lines {
            let script = format!("{first}\nrm a\n{last}");
            assert_eq!(class(&script), Class::Destructive, "{script}");
        }
    }
}

#[test]
fn a_command_is_found_inside_its_wrappers_without_its_quotes() {
    let script = Script::parse(r#"A=1 sudo -u app sh -c 'r"m" -rf "my dir"/$x' >log"#);
    let programs: Vec<&str> = script.commands.iter().map(|command| command.program()).collect();
    assert_eq!(programs, ["sudo", "sh", "rm"]);
    assert_eq!(script.commands[2].argv, ["rm", "-rf", "my dir/$x"]);
    assert_eq!((script.outputs, script.assignments), (vec!["log".into()], vec!["A=1".into()]));
}

#[test]
fn a_line_beyond_the_limits_is_destructive_and_overflows_nothing() {
    let echo = |bytes: usize| format!("echo {}", "a".repeat(bytes - 5));
    assert_eq!(class(&echo(MAX_LINE_BYTES)), Class::Read);
    assert_eq!(class(&echo(MAX_LINE_BYTES + 1)), Class::Destructive);
    assert_eq!(class(&format!("{}ls", "nice ".repeat(15))), Class::Read);
    assert_eq!(class(&format!("{}ls", "nice ".repeat(16))), Class::Destructive);
    assert_eq!(class(&format!("{}ls{}", "echo $(".repeat(5000), ")".repeat(5000))), Class::Read);
    assert_eq!(class(&"(\"$(".repeat(20_000)), Class::Destructive);
}
