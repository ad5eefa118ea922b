import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def refusal(run):
    """Runs a command that must fail with one line of explanation, and returns that line."""

    def run_failing(*arguments, status=1, **settings):
        result = run(*arguments, status=status, **settings)
        assert not result.stdout
        (line,) = result.stderr.splitlines()
        assert line.startswith("tercel: ")
        return line

    return run_failing


@pytest.fixture(scope="session")
def peregrine():
    return ROOT / "examples" / "peregrine.txt"


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """A question-answering model with random weights and a vocabulary of letters."""
    folder = tmp_path_factory.mktemp("tiny")
    shutil.copytree(ROOT / "tests/data/models/distilbert-qa", folder, dirs_exist_ok=True)
    pieces = [prefix + letter for letter in "abcdefhilnoqrtvw" for prefix in ("", "##")]
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "?", ".", *pieces]
    (folder / "vocab.txt").write_text("\n".join(vocabulary))
    return folder
