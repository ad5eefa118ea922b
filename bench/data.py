"""The public data sets that the benchmarks read, from the folder that TERCEL_SHARED names."""

import json
import os
import random
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
EXPORTED = ROOT / "build/bench"
XQUAD = "xquad/xquad.en.json"
SQUAD = "squad/dev-v1.1.rebuilt.json"


class Question(NamedTuple):
    text: str
    context: str


def data_path(name: str) -> Path:
    """Finds `data/NAME` in the shared folder, or ends the program."""
    path = Path(os.environ.get("TERCEL_SHARED", ROOT.parent / "shared")) / "data" / name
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
