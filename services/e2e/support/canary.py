"""Looks for a word in every file. With compression off, content that is there is found."""

CANARY = "xylocanary"
UNCOMPRESSED = {"storage": {"compression": False}}


def holders(folder, word=CANARY):
    """The top-level names under `folder` whose files hold the word."""
    found = set()
    for file in folder.rglob("*"):
        try:
            if file.is_file() and word.encode() in file.read_bytes():
                found.add(file.relative_to(folder).parts[0])
        except FileNotFoundError:
            # A running node replaced it, and what it held may be in a file that was not listed.
            return holders(folder, word)
    return found


def erase(deedlog, *target, **options):
    return deedlog.json("erase", *target, "--reason", "asked", "--yes", **options)


def refusal(deedlog, *target):
    return deedlog.run("erase", *target, "--reason", "asked", "--yes", status=1).stderr
