"""The completion scripts, in the shells that they are for."""

import subprocess

import pytest


def offered(deedlog, shell, line):
    """What a shell offers at the end of this line."""
    script = deedlog.root / "completions"
    script.write_text(deedlog.run("completions", shell).stdout)
    ask = {
        "bash": """
            read -ra COMP_WORDS <<<"$LINE"; COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
            [[ $(complete -p deedlog) =~ -F\\ ([^ ]+) ]]
            "${BASH_REMATCH[1]}" deedlog "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
            printf '%s\\n' "${COMPREPLY[@]}"
        """,
        "fish": 'complete --do-complete "$LINE"',
    }[shell]
    env = deedlog.env | {"LINE": line, "HOME": str(deedlog.root), "XDG_DATA_HOME": str(deedlog.root)}
    shown = subprocess.check_output([shell, "-c", f"source {script}; {ask}"], env=env, text=True)
    return [row.split("\t")[0] for row in shown.splitlines()]


@pytest.mark.parametrize("shell", ["bash", "fish"])
def test_commands_options_and_values_complete(deedlog, shell):
    assert offered(deedlog, shell, "deedlog activ") == ["activity"]
    assert offered(deedlog, shell, "deedlog activity su") == ["summary"]
    assert offered(deedlog, shell, "deedlog activity list --intent") == ["--intent-type"]
    assert offered(deedlog, shell, "deedlog serve --log-format j") == ["json"]
    assert not deedlog.data.exists()


def test_zsh_loads_its_script(deedlog):
    (deedlog.root / "_deedlog").write_text(deedlog.run("completions", "zsh").stdout)
    load = "fpath+=$PWD; autoload compinit; compinit -uD; autoload +X _deedlog && print $_comps[deedlog]"
    assert subprocess.check_output(["zsh", "-fc", load], cwd=deedlog.root, text=True) == "_deedlog\n"


def test_an_unknown_shell_gets_the_list(deedlog):
    assert "bash" in deedlog.run("completions", "csh", status=2).stderr
