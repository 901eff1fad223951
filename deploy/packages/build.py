"""Wraps one folder of programs as an archive, a wheel and npm packages, and lists their checksums."""

import argparse
import base64
import hashlib
import io
import json
import platform
import sys
import tarfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

SUMMARY = "The record of what AI agents did, which an auditor can check without trusting us"
LICENCE = "Apache-2.0"
NPM_CPUS = {"x86_64": "x64", "aarch64": "arm64", "arm64": "arm64"}
NPM_SYSTEMS = ["linux", "darwin"]
LAUNCHER = Path(__file__).with_name("npm-launcher.sh")
COMPRESSION = 6

# By their paths in a package. Those in a folder of programs are executable.
Files = dict[str, bytes]


@dataclass
class Build:
    top: Path
    version: str
    # The oldest glibc, or macOS, that it runs on.
    oldest: str
    output: Path

    def files(self, source: str, under: str) -> Files:
        """The file or folder `source` of the top folder, as `under` in a package."""
        start = self.top / source
        found = [path for path in [start, *sorted(start.rglob("*"))] if path.is_file()]
        return {str(under / path.relative_to(start)): path.read_bytes() for path in found}


def mode(name: str) -> int:
    return 0o755 if Path(name).parent.name in ("bin", "scripts") else 0o644


def write_tar(path: Path, files: Files) -> Path:
    with tarfile.open(path, "w:gz", compresslevel=COMPRESSION) as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            member.mode = mode(name)
            member.mtime = int(path.stat().st_mtime)
            archive.addfile(member, io.BytesIO(content))
    return path


def archive(build: Build) -> Path:
    system = "macos" if sys.platform == "darwin" else sys.platform
    name = f"deedlog-{build.version}-{platform.machine()}-{system}"
    return write_tar(build.output / f"{name}.tar.gz", build.files(".", name))


def wheel(build: Build) -> Path:
    """Its programs are the wheel's scripts, so no Python stands in front of them."""
    system = "macosx" if sys.platform == "darwin" else "manylinux"
    tag = f"py3-none-{system}_{build.oldest.replace('.', '_')}_{platform.machine()}"
    name = f"deedlog-{build.version}"
    info = f"{name}.dist-info"
    metadata = [
        "Metadata-Version: 2.4",
        "Name: deedlog",
        f"Version: {build.version}",
        f"Summary: {SUMMARY}",
        f"License-Expression: {LICENCE}",
        "Description-Content-Type: text/markdown",
        "",
        (build.top / "README.md").read_text(encoding="utf-8"),
    ]
    files = build.files("bin", f"{name}.data/scripts")
    files |= build.files("lib", f"{name}.data/data/lib")
    files |= build.files("LICENSE", f"{info}/licenses/LICENSE")
    files |= build.files("licenses", f"{info}/licenses")
    files[f"{info}/METADATA"] = "\n".join(metadata).encode()
    files[f"{info}/WHEEL"] = (
        f"Wheel-Version: 1.0\nGenerator: deedlog\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()
    )
    record = [record_line(file, content) for file, content in files.items()]
    files[f"{info}/RECORD"] = "".join([*record, f"{info}/RECORD,,\n"]).encode()

    path = build.output / f"{name}-{tag}.whl"
    with zipfile.ZipFile(path, "w") as package:
        for file, content in files.items():
            member = zipfile.ZipInfo(file)
            member.external_attr = (0o100000 | mode(file)) << 16
            package.writestr(member, content, zipfile.ZIP_DEFLATED, COMPRESSION)
    return path


def record_line(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
    return f"{name},sha256={digest},{len(content)}\n"


def npm_package(build: Build, name: str, files: Files, **fields: object) -> Path:
    manifest = {"name": name, "version": build.version, "description": SUMMARY, "license": LICENCE, **fields}
    files = {"package/package.json": json.dumps(manifest, indent=2).encode(), **files}
    files |= build.files("LICENSE", "package/LICENSE")
    return write_tar(build.output / f"{name}-{build.version}.tgz", files)


def npm_programs(build: Build) -> Path:
    cpu = NPM_CPUS[platform.machine()]
    files: Files = {}
    for folder in ("bin", "lib", "licenses"):
        files |= build.files(folder, f"package/{folder}")
    return npm_package(build, f"deedlog-{sys.platform}-{cpu}", files, os=[sys.platform], cpu=[cpu])


def npm_commands(build: Build) -> Path:
    """The same on every system. It starts the programs of whichever other package is installed."""
    commands = {path.name: f"bin/{path.name}" for path in sorted((build.top / "bin").iterdir())}
    files = {f"package/{path}": LAUNCHER.read_bytes() for path in commands.values()}
    files |= build.files("README.md", "package/README.md")
    others = {f"deedlog-{system}-{cpu}": build.version for system in NPM_SYSTEMS for cpu in NPM_CPUS.values()}
    return npm_package(build, "deedlog", files, bin=commands, optionalDependencies=others)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("top", type=Path, help="the folder that has bin, lib and licenses")
    parser.add_argument("version")
    parser.add_argument("oldest", help="the oldest version of glibc, or of macOS, that the programs run on")
    parser.add_argument("output", type=Path)
    build = Build(**vars(parser.parse_args()))

    made = [make(build) for make in (archive, wheel, npm_programs, npm_commands)]
    sums = [f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.name}\n" for path in made]
    (build.output / "SHA256SUMS").write_text("".join(sums))
    print(
        "Beside the archive are",
        ", ".join(path.name for path in made[1:]),
        "and SHA256SUMS.",
        file=sys.stderr,
    )
    print(made[0])


if __name__ == "__main__":
    main()
