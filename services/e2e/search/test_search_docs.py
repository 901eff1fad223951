"""`search_docs` searches the configured folders by section, and follows their changes."""

import pytest
from mcp_peers import Stdio, code
from models import MODEL, fetch_model, settled


@pytest.fixture
def docs(deedlog):
    folder = deedlog.config.parent / "docs"
    (folder / "ops").mkdir(parents=True)
    (folder / "ops/guide.md").write_text(
        "# Guide\n\n## Backups\nCopy the database every night.\n\n## Billing\nInvoices go out monthly.\n"
    )
    (folder / "pets.txt").write_text("Dogs are welcome in the office.")
    return folder


def titles(client, query, **arguments):
    return [result["title"] for result in settled(client, "search_docs", query, **arguments)["results"]]


@pytest.mark.parametrize("surface", ["intent", "compact"])
def test_it_is_there_only_where_docs_are_configured(deedlog, docs, surface):
    deedlog.configure(surface=surface)
    client = Stdio(deedlog)
    assert "search_docs" not in client.tools()
    assert code(client.call("search_docs", query="invoices")) == "unknown_tool"

    deedlog.configure(surface=surface, search={"docs": ["./docs"]})
    client = Stdio(deedlog)
    assert client.tools()["search_docs"]["annotations"]["readOnlyHint"]
    [result] = settled(client, "search_docs", "invoices")["results"]
    assert result.pop("score") > 0
    assert result == {
        "path": "ops/guide.md",
        "folder": str(docs.resolve()),
        "line": 6,
        "title": "Billing",
        "content": "Invoices go out monthly.",
    }
    for arguments in [{}, {"query": " "}, {"query": "x" * 4001}, {"query": "x", "limit": 0}]:
        assert code(client.call("search_docs", **arguments)) == "invalid_arguments"


def test_the_next_search_sees_each_change(deedlog, docs):
    deedlog.configure(search={"docs": ["docs", "docs/ops", "later"]})
    client = Stdio(deedlog)
    later = docs.with_name("later")
    answer = client.call("search_docs", query="dogs")["structuredContent"]
    assert len(answer["results"]) == 1 and f"{later} is left out" in answer["warnings"][0]
    later.mkdir()
    (later / "new.md").write_text("# Parking\nBicycles go in the yard.")
    (docs / "pets.txt").write_text("Cats are welcome in the office.")
    assert [titles(client, query) for query in ["bicycle", "dogs", "cats"]] == [["Parking"], [], ["pets"]]
    assert (titles(client, "backups"), len(titles(client, "guide", limit=1))) == (["Backups"], 1)
    (docs / "ops/guide.md").unlink()
    assert titles(client, "backups") == []


def test_with_a_model_it_goes_by_meaning_and_a_vector_leaves_with_its_section(deedlog, docs):
    fetch_model(deedlog)
    deedlog.configure(search={"docs": ["docs"], "model": MODEL})
    client = Stdio(deedlog)
    assert titles(client, "when are customers charged")[0] == "Billing"
    (docs / "travel.md").write_text("# Travel\nBook flights two weeks ahead.")
    assert titles(client, "plane tickets")[0] == "Travel"
    [vectors] = (deedlog.data / "projections/gateway-search").iterdir()
    travel = vectors.read_bytes()[-100:]
    (docs / "travel.md").unlink()
    assert "Travel" not in titles(client, "plane tickets")
    assert travel not in vectors.read_bytes()
