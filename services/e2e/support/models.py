"""The real embedding model, which the first run downloads, and folders made from it."""

import json
import os
from pathlib import Path

from harness import eventually

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
HUB = Path(os.environ.get("HF_HOME", Path.home() / ".cache/huggingface")) / "hub"


def fetch_model(deedlog):
    """Has `doctor` download it if need be, and gives its folder."""
    config = deedlog.root / "fetch.json"
    config.write_text(json.dumps({"search": {"model": MODEL}}))
    cached = HUB / f"models--{MODEL.replace('/', '--')}"
    if not list(cached.glob("refs/main")) or not list(cached.glob("snapshots/*/model.safetensors")):
        deedlog.run("doctor", "--config", config)
    return cached / "snapshots" / (cached / "refs/main").read_text()


def model_folder(deedlog, folder):
    """The model's three needed files, in a folder of the user's."""
    folder.mkdir(parents=True)
    for name in ["config.json", "tokenizer.json", "model.safetensors"]:
        (folder / name).symlink_to(fetch_model(deedlog) / name)
    return folder


def embedded(deedlog):
    """Waits until the node finds every memory by its meaning."""

    def is_done():
        status = deedlog.json("status")
        return status["embedding_backlog"] == 0 and not status.get("search_problem")

    eventually(is_done, seconds=180)


def settled(client, tool, query, **arguments):
    """A search's answer, once the gateway has the model and every vector."""

    def answer():
        found = client.call(tool, query=query, **arguments)["structuredContent"]
        return "warnings" not in found and found

    return eventually(answer, seconds=180)
