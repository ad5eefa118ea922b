"""The tokenizer, against the `tokenizers` package.

Release 1.0 of that package reports no offsets. So ./dev compare runs this file again with the 0.22
that transformers brings, and ./dev test checks the offsets against digests of that release's.
`TERCEL_RECORD=1 ./dev compare -k tokenizer` writes the digests.
"""

import hashlib
import json
import os
import random
import re
import unicodedata
from pathlib import Path

import pytest
import tokenizers

import tercel

DIGESTS = Path(__file__).resolve().parents[1] / "data" / "tokenizer_offsets.json"
HAS_OFFSETS = hasattr(tokenizers.Encoding, "offsets")
SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]

# Fixed lists, so that the generated text is the same under every Python.
ALPHABETS = [
    "abcdeABCDE019",
    "abcdeABCDE019",
    "éÉñÅÅİıßẞǅǖṩΣσςΆΐЙйΩK",
    "\u0301\u0323\u0307\u0308\u0344\u05b0\u093c\u094d\u0f73\u20dd\ufe0f\U0001d165\U0001d16d",
    "창한한がカｶﬁ²कि\u0958ோสำمَأ\U0001d15f\U0001d160😀👍🏽\U00010400",
    "中文\u3400\uf900\U00020000\U0002b820\U0002b920\U0002f800",
    ".,'$^_#[]<>¿«—…。，\u037e\u1fef≠",
    "    \t\n\r\x0b\x0c\x85\xa0\u1680\u2000\u2028\u3000",
    "\0\x01\x1f\x7f\xad\u200b\u200d\ufeff\ufffd\ue000\u0378",
]
# The two releases disagree on a token that overlaps itself, and on one that starts with the white
# space that the token before it strips. So none of these does.
ADDED = [
    {"content": "<a>"},
    {"content": "<a>b"},
    {"content": "<left>", "lstrip": True},
    {"content": "<right>", "rstrip": True},
    {"content": "ab", "single_word": True},
    {"content": "Éd", "normalized": True},
    {"content": "c d", "normalized": True, "single_word": True},
    {"content": "a中文", "normalized": True},
    {"content": "<both>", "normalized": True, "lstrip": True, "rstrip": True},
]


def generated_texts(seed, count):
    generator = random.Random(seed)
    whole = SPECIAL + [token["content"] for token in ADDED] + ["a" * 99, "é" * 100, "bcd" * 7]
    for _ in range(count):
        alphabets = generator.choices([*ALPHABETS, whole], k=generator.randint(1, 5))
        length = generator.choice([0, 3, 20, 60])
        yield "".join(generator.choice(generator.choice(alphabets)) for _ in range(length))


def generated_vocabulary():
    """Most characters, and pieces of the generated words."""
    generator = random.Random(0)
    text = "".join(ALPHABETS) + "".join(generated_texts(0, 300))
    text += unicodedata.normalize("NFD", text).lower()
    pieces = set(text) - {"9", "😀"}
    for _ in range(3000):
        start = generator.randrange(len(text))
        pieces.add(text[start : start + generator.choice([2, 2, 3, 4, 8, 16, 17, 21])])
    pieces = [piece for piece in sorted(pieces) if piece.split() == [piece]]
    return list(dict.fromkeys(SPECIAL + pieces + ["##" + piece for piece in pieces]))


VOCABULARY = generated_vocabulary()


def definition(vocabulary=VOCABULARY, added=(), **steps):
    """The content of a tokenizer.json."""
    ids = {token: index for index, token in enumerate(vocabulary)}
    more_ids = dict(ids)
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized", "special"], False)
    return {
        "version": "1.0",
        "added_tokens": [
            {"id": more_ids.setdefault(token["content"], len(more_ids))} | flags | token
            for token in [*({"content": name, "special": True} for name in SPECIAL), *added]
        ],
        "normalizer": {
            "type": "BertNormalizer",
            "clean_text": True,
            "handle_chinese_chars": True,
            "strip_accents": None,
            "lowercase": True,
        }
        | steps,
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]},
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": ids,
        },
    }


def template(text):
    """From a form such as "[CLS]:0 A:0"."""
    return [
        {"Sequence" if name in "AB" else "SpecialToken": {"id": name, "type_id": int(type_id)}}
        for name, type_id in (piece.split(":") for piece in text.split())
    ]


TEMPLATES = {
    "type": "TemplateProcessing",
    "single": template("A:1 two:0"),
    "pair": template("[CLS]:2 A:0 two:0 B:1 [CLS]:1"),
    "special_tokens": {
        "[CLS]": {"id": "[CLS]", "ids": [2], "tokens": ["[CLS]"]},
        "two": {"id": "two", "ids": [3, 3], "tokens": ["[SEP]", "[SEP]"]},
    },
}
OTHER_PREFIX = definition([token.replace("##", "@") for token in VOCABULARY if token != "##"])
OTHER_PREFIX["model"] |= {"continuing_subword_prefix": "@", "max_input_chars_per_word": 7}
DEFINITIONS = {
    "uncased": definition(),
    "cased": definition(lowercase=False),
    "accents kept": definition(strip_accents=False),
    "only accents stripped": definition(lowercase=False, strip_accents=True),
    "not cleaned": definition(clean_text=False, handle_chinese_chars=False),
    "added tokens": definition(added=ADDED),
    "bare": definition(added=ADDED) | {"normalizer": None, "post_processor": None},
    "templates": definition() | {"post_processor": TEMPLATES},
    "other prefix": OTHER_PREFIX,
}


def save(folder, **files):
    """Writes tokenizer=... as tokenizer.json, and so on."""
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    return folder


def reference_for(text):
    """A function from one or two texts to their encoding."""
    reference = tokenizers.Tokenizer.from_str(text)
    if HAS_OFFSETS:
        return reference.encode
    compiled = reference.compile()
    return lambda *texts: compiled.encode(texts if len(texts) == 2 else texts[0])


def check(name, tokenizer, reference, inputs):
    """Each input is a tuple of one or two texts."""
    digest = hashlib.sha256()
    for texts in inputs:
        ours, theirs = tokenizer.encode(*texts), reference(*texts)
        assert (ours.ids, ours.type_ids) == (theirs.ids, theirs.type_ids), ascii(texts)
        assert not HAS_OFFSETS or ours.offsets == theirs.offsets, ascii(texts)
        digest.update(repr(ours.offsets).encode())
    if name is None:
        return
    digests = json.loads(DIGESTS.read_text())
    if HAS_OFFSETS and os.environ.get("TERCEL_RECORD"):
        digests[name] = digest.hexdigest()
        DIGESTS.write_text(json.dumps(digests, indent=2, sort_keys=True) + "\n")
    assert digest.hexdigest() == digests[name], "./dev compare shows which offsets differ"


def generated_inputs(count):
    singles = zip(generated_texts(1, count))
    pairs = zip(generated_texts(2, count // 10), generated_texts(3, count // 10), strict=True)
    return [*singles, *pairs]


@pytest.mark.parametrize("name", DEFINITIONS)
def test_generated_text(tmp_path, name):
    tokenizer = tercel.Tokenizer(save(tmp_path, tokenizer=DEFINITIONS[name]))
    check(name, tokenizer, reference_for(json.dumps(DEFINITIONS[name])), generated_inputs(2000))


def is_settled(character):
    """Whether Unicode 3.2 and Python's own version give a character the same treatment."""

    def treatment(database):
        category = database.category(character)
        return "P" if category[0] == "P" else category in ("Cc", "Cf", "Co", "Mn") and category

    old = unicodedata.ucd_3_2_0
    return (
        unicodedata.category(character) not in ("Cn", "Cs", "Co")
        and treatment(old) == treatment(unicodedata)
        and old.decomposition(character) == unicodedata.decomposition(character)
    )


@pytest.mark.parametrize("lowercase", [False, True])
def test_every_character(tmp_path, lowercase):
    characters = [c for c in map(chr, [*range(0x32000), *range(0xE0000, 0xE0200)]) if is_settled(c)]
    assert len(characters) > 130_000
    content = definition(SPECIAL + characters + ["##" + c for c in characters], lowercase=lowercase)
    tokenizer = tercel.Tokenizer(save(tmp_path, tokenizer=content))
    words = [f"x{character}y" for character in characters]
    inputs = [(" ".join(words[start : start + 16]),) for start in range(0, len(words), 16)]
    check(None, tokenizer, reference_for(json.dumps(content)), inputs)


@pytest.mark.parametrize(
    "model", ["distilbert/distilbert-base-cased-distilled-squad", "google-bert/bert-base-uncased"]
)
@pytest.mark.parametrize(
    "data",
    ["squad/dev-v1.1.rebuilt", *(f"xquad/xquad.{code}" for code in ["ar", "de", "en", "zh"])],
)
def test_published_tokenizers_on_real_text(shared, model, data):
    import huggingface_hub

    articles = json.loads(shared(f"data/{data}.json").read_text())["data"]
    paragraphs = [paragraph for article in articles for paragraph in article["paragraphs"]]
    inputs = [(question["question"],) for p in paragraphs for question in p["qas"]]
    inputs += [(p["qas"][0]["question"], p["context"]) for p in paragraphs]
    tokenizer = tercel.Tokenizer(model)
    file = Path(huggingface_hub.try_to_load_from_cache(model, "tokenizer.json"))
    check(f"{model} on {data}", tokenizer, reference_for(file.read_text()), inputs)


@pytest.mark.parametrize(
    ("name", "config"),
    [
        ("uncased", {"do_lower_case": True}),
        ("cased", {"do_lower_case": False, "tokenizer_class": "DistilBertTokenizerFast"}),
        ("cased", {}),
        ("accents kept", {"do_lower_case": True, "strip_accents": False}),
    ],
)
@pytest.mark.parametrize(("start", "line_end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_vocab_txt(tmp_path, name, config, start, line_end):
    (tmp_path / "vocab.txt").write_bytes((start + line_end.join([*VOCABULARY, ""])).encode())
    (tmp_path / "tokenizer_config.json").write_bytes((start + json.dumps(config)).encode())
    reference = reference_for(json.dumps(DEFINITIONS[name]))
    check(None, tercel.Tokenizer(tmp_path), reference, generated_inputs(200))


def test_vocab_txt_with_added_tokens(tmp_path):
    (tmp_path / "vocab.txt").write_bytes("\n".join(VOCABULARY).encode())
    content = definition(added=ADDED, handle_chinese_chars=False)
    decoder = {token["id"]: token for token in content["added_tokens"]}
    config = {"do_lower_case": True, "tokenize_chinese_chars": False}
    save(tmp_path, tokenizer_config=config | {"added_tokens_decoder": decoder})
    reference = reference_for(json.dumps(content))
    check(None, tercel.Tokenizer(tmp_path), reference, generated_inputs(500))


def test_vocab_txt_with_the_older_files(tmp_path):
    (tmp_path / "vocab.txt").write_text("<unk>\n<s>\n</s>\na\n")
    names = {"unk_token": "<unk>", "cls_token": {"content": "<s>"}, "sep_token": "</s>"}
    names["additional_special_tokens"] = ["<E1>"]
    save(tmp_path, special_tokens_map=names, added_tokens={"covid": 4, "<E1>": 5})
    encoding = tercel.Tokenizer(tmp_path / "vocab.txt").encode("A COVID <E1></s> <e1>")
    assert encoding.ids == [1, 3, 4, 5, 2, 0, 0, 0, 2]


@pytest.mark.parametrize(
    ("name", "config"),
    [
        ("cased", {"do_lower_case": False}),
        ("uncased", {"do_lower_case": False, "tokenizer_class": "PreTrainedTokenizerFast"}),
    ],
)
def test_the_config_overrides_tokenizer_json_as_in_transformers(tmp_path, name, config):
    tokenizer = tercel.Tokenizer(save(tmp_path, tokenizer=definition(), tokenizer_config=config))
    check(None, tokenizer, reference_for(json.dumps(DEFINITIONS[name])), generated_inputs(100))


def test_padding_truncation_and_a_byte_order_mark_change_nothing(tmp_path):
    limits = {"truncation": {"max_length": 4}, "padding": {"strategy": {"Fixed": 128}}}
    file = tmp_path / "saved.json"
    file.write_text(json.dumps(definition() | limits, indent=1), "utf-8-sig", newline="\r\n")
    reference = reference_for(json.dumps(definition()))
    check(None, tercel.Tokenizer(file), reference, generated_inputs(100))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model": {"type": "BPE"}}, 'model: "BPE" is not supported'),
        ({"model": {"unk_id": 0, "vocab": [["a", 0.0]]}}, '"Unigram" is not supported'),
        ({"normalizer": {"type": "NFKC"}}, 'normalizer: "NFKC" is not supported'),
        ({"pre_tokenizer": {"type": "Metaspace"}}, 'pre_tokenizer: "Metaspace" is not supported'),
        ({"post_processor": {"type": "ByteLevel"}}, 'post_processor: "ByteLevel" is not supported'),
        ({"post_processor": TEMPLATES | {"single": template("B:0")}}, "the sequence A once"),
        ({"post_processor": TEMPLATES | {"special_tokens": {}}}, "two.ids: expected an array"),
        ({"model": None}, "model: expected an object, got nothing"),
        ({"model": {"type": "WordPiece", "vocab": {"a": 0}}}, 'unknown words, "[UNK]"'),
        ({"model": {"type": "WordPiece", "vocab": {"a": -1}}}, "expected an id"),
        ({"added_tokens": [{"id": "1", "content": "x"}]}, "[0].id: expected an integer"),
    ],
)
def test_what_cannot_be_read_is_refused_by_name(tmp_path, change, message):
    with pytest.raises(tercel.Error, match=r"tokenizer\.json: .*" + re.escape(message)):
        tercel.Tokenizer(save(tmp_path, tokenizer=definition(SPECIAL) | change))


def test_another_kind_of_vocab_txt_is_refused(tmp_path):
    (tmp_path / "vocab.txt").write_text("\n".join(SPECIAL))
    with pytest.raises(tercel.Error, match='"BertJapaneseTokenizer" is not supported'):
        tercel.Tokenizer(
            save(tmp_path, tokenizer_config={"tokenizer_class": "BertJapaneseTokenizer"})
        )


def test_a_truncated_file_is_refused(tmp_path):
    text = json.dumps(definition(SPECIAL))
    for length in range(0, len(text), 7):
        (tmp_path / "tokenizer.json").write_text(text[:length])
        with pytest.raises(tercel.Error, match=r"tokenizer\.json: not a valid JSON"):
            tercel.Tokenizer(tmp_path)
