"""The archive of `make dist` does the main job wherever it is unpacked, with its own libraries."""

import re
import subprocess
import tarfile
from pathlib import Path

import harness
import pytest
from harness import CACHE, ROOT
from packages import packed
from test_main_job import test_calls_are_decided_recorded_listed_and_verified as main_job

GLIBC = re.compile(r"(ld-linux.*|lib(c|m|dl|pthread|rt|util))\.so\.\d+")


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    """The unpacked archive."""
    place = tmp_path_factory.mktemp("archive") / "Ana's programs"
    [file] = packed(tmp_path_factory).glob("*.tar.gz")
    with tarfile.open(file) as archive:
        archive.extractall(place)
    return place / file.name.removesuffix(".tar.gz")


@pytest.fixture
def installed(top, tmp_path, monkeypatch):
    """Has the harness run the archive's binary, through a link as the README says."""
    (tmp_path / "deedlog").symlink_to(top / "bin/deedlog")
    monkeypatch.setattr(harness, "BINARY", tmp_path / "deedlog")


@pytest.mark.anyio
async def test_it_does_the_main_job_on_its_own_libraries_and_glibc(top, installed, deedlog, work):
    await main_job(deedlog, work, "stdio")
    node = Path(f"/proc/{deedlog.json('status')['pid']}")
    assert (node / "exe").resolve() == top / "bin/deedlog"
    mapped = {Path(file) for file in re.findall(r" (/.*\.so[.\d]*)$", (node / "maps").read_text(), re.M)}
    assert {file for file in mapped if not GLIBC.fullmatch(file.name)} == set((top / "lib/deedlog").iterdir())

    deedlog.run("export", "--to", bundle := deedlog.root / "bundle")
    said = subprocess.check_output([top / "bin/deedlog-verify", "--bundle", bundle], env={}, text=True)
    assert said.startswith(f"ok: {len(deedlog.entries())} entries")


@pytest.mark.parametrize("program", ["deedlog", "deedlog-verify"])
def test_the_loader_never_looks_in_the_build_cache(top, program):
    env = {"LD_DEBUG": "libs"}
    done = subprocess.run([top / "bin" / program, "--version"], env=env, capture_output=True, text=True)
    assert done.stdout.startswith(f"{program} ")
    assert f"trying file={top}/" in done.stderr and str(CACHE) not in done.stderr


def test_it_holds_the_manual_and_the_licences(top):
    for file in ["README.md", "LICENSE", "docs/getting-started.md", "proto/deedlog/v1/ledger.proto"]:
        assert (top / file).read_bytes() == (ROOT / file).read_bytes()
    packages = [folder for folder in (top / "licenses").iterdir() if folder.is_dir()]
    assert len(packages) == len(list((top / "lib/deedlog").iterdir()))
    assert all(any(file.is_file() for file in folder.rglob("*")) for folder in packages)
    crates = (top / "licenses/crates.txt").read_text(errors="replace")
    assert re.search(r"^=+ tokio \S+: MIT, \S+\n\n[^=]*Permission is hereby granted", crates, re.M)


def test_init_names_the_links_since_the_next_archive_has_another_folder(top, machine):
    (links := machine.root / "bin").mkdir()
    for program in (top / "bin").iterdir():
        (links / program.name).symlink_to(program)
    machine.command = [top / "bin/deedlog"]
    machine.env["PATH"] = str(links)
    machine.run("init", "--client", "claude", "--write")
    assert f"{links}/deedlog-hook claude" in (machine.home / ".claude/settings.json").read_text()
    assert f'"{links}/deedlog"' in (machine.home / ".claude.json").read_text()
