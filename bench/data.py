"""The benchmarks' files: public data in the folder that TERCEL_SHARED names, and build/bench."""

import json
import os
import random
import shutil
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
EXPORTED = ROOT / "build/bench"
XQUAD = "xquad/xquad.en.json"
SQUAD = "squad/dev-v1.1.rebuilt.json"


class Question(NamedTuple):
    text: str
    context: str


def cached(name: str, write: Callable[[Path], object]) -> Path:
    """The file `name`, which `write` makes on first use in a folder of its own.

    One that was interrupted, or that other versions of the peers made, is made again.
    """
    peers = "-".join(f"{peer}-{version(peer)}" for peer in ("onnxruntime", "openvino"))
    path = EXPORTED / peers / name
    done = path.parent / "done"
    if not done.exists():
        shutil.rmtree(path.parent, ignore_errors=True)
        path.parent.mkdir(parents=True)
        write(path)
        done.touch()
    return path


def shared_path(name: str) -> Path:
    return Path(os.environ.get("TERCEL_SHARED", ROOT.parent / "shared")) / name


def data_path(name: str) -> Path:
    """Finds `data/NAME` in the shared folder, or ends the program."""
    path = shared_path(f"data/{name}")
    if not path.exists():
        raise SystemExit(f"{path} is missing: set TERCEL_SHARED to the folder that has data/{name}")
    return path


def questions(name: str) -> list[Question]:
    """Every question of a file in SQuAD's format, in a seeded random order."""
    found = [
        Question(entry["question"], paragraph["context"])
        for article in json.loads(data_path(name).read_bytes())["data"]
        for paragraph in article["paragraphs"]
        for entry in paragraph["qas"]
    ]
    random.Random(0).shuffle(found)
    return found


def texts(name: str) -> list[str]:
    """Every text of a JSON Lines file in BEIR's format, in a seeded random order."""
    found = [json.loads(line)["text"] for line in data_path(name).read_bytes().splitlines()]
    random.Random(0).shuffle(found)
    return found
