"""Searches of tools and docs."""

import os

from mcp_peers import Stdio

from . import MIB, Refused, keeps, refuses
from .capped import answer


def search_docs(node, **options):
    """The sections that have the word `needle`. A warning counts as a refusal."""
    found = answer(Stdio(node).call("search_docs", query="needle", **options))
    assert found["results"], "what is within the limits is still searched"
    if "warnings" in found:
        raise Refused(found["warnings"])
    return found["results"]


def with_docs(node):
    node = node.another(search={"docs": ["../../docs"]})
    node.file("docs/a.txt", "needle")
    return node


@refuses("a query", "4000 characters")
def _(node, size):
    node.tool("retrieve_tools", query=("read " * size)[:size])


@refuses("hits, of tools or docs", "maximum of 100")
def _(node, count):
    node = with_docs(node)
    node.file("docs/b.md", "# Title\n\nneedle\n\n" * count)
    assert len(search_docs(node, limit=count)) == count


@keeps("a doc's section")
def _(node, size):
    node = with_docs(node)
    node.file("docs/b.txt", "needle-".ljust(size, "é"))
    return max(len(hit["content"]) for hit in search_docs(node))


@refuses("a doc file", "b.txt is left out: it is over 8388608 bytes")
def _(node, size):
    node = with_docs(node)
    node.file("docs/b.txt", "needle".ljust(size))
    assert len(search_docs(node)) == 2


@refuses("bytes in all docs", "over 67108864 bytes in all", works=10 * MIB, slack=16)
def _(node, size):
    node = with_docs(node)
    for n in range(16):
        node.file(f"docs/b{n}.txt", "needle".ljust(size // 16))
    assert len(search_docs(node, limit=100)) == 17


@refuses("sections in all docs", "over 200000 sections", works=10_000, far=2_000_000)
def _(node, count):
    node = with_docs(node)
    node.file("docs/b.md", "# a\n" * count)
    search_docs(node)


@refuses("entries in a docs folder's tree", "over 200000 entries", works=10_000)
def _(node, count):
    node = with_docs(node)
    for n in range(count):
        # Links to a few files take far less making than as many files.
        if n % 50_000 == 0:
            first = node.file(f"docs/picture{n}", "")
        else:
            os.link(first, f"{first}-{n}")
    search_docs(node)
