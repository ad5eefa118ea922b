"""Downloads, from a stand-in for the Hub on the loopback interface. Each load is a new process."""

import contextlib
import fcntl
import hashlib
import json
import os
import pty
import shutil
import ssl
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import huggingface_hub
import pytest

import tercel

COMMIT, NEXT_COMMIT = "a1" * 20, "b2" * 20
TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "Hello", "hello", "A"]
VOCABULARY = "\n".join(TOKENS + [f"word{i}" for i in range(20_000)]).encode()
FILES = {"config.json": b"{}", "vocab.txt": VOCABULARY, "tokenizer_config.json": b"{}"}
ETAG = hashlib.sha256(VOCABULARY).hexdigest()
CASED, UNCASED = [2, 4, 3], [2, 5, 3]
LOWER_CASE = {"tokenizer_config.json": b'{"do_lower_case": true}'}

# The extension alone, since importing NumPy with the package would take most of each test's time.
LOAD = """
import importlib.util, sys
spec = importlib.util.spec_from_file_location("_native", sys.argv[1])
native = importlib.util.module_from_spec(spec)
spec.loader.exec_module(native)
try:
    print(native.Tokenizer(sys.argv[2].encode()).encode("Hello", None).ids)
except native.Error as error:
    print(error)
    sys.exit(1)
"""


@dataclass
class Request:
    method: str
    url: str
    headers: dict


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        request = Request(self.command, self.path, dict(self.headers))
        self.server.requests.append(request)
        status, headers, body = self.server.answer(request)
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            with contextlib.suppress(ConnectionError):
                self.server.send_body(self.wfile, body)

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


class Hub(ThreadingHTTPServer):
    """Serves org/model as the Hub does. vocab.txt is a large file, behind a redirect."""

    def __init__(self, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}"
        self.storage = self.url
        self.commits = {COMMIT: dict(FILES)}
        self.branches = {"main": COMMIT}
        self.requests = []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def answer(self, request):
        path = urlsplit(request.url).path
        if path == "/storage":
            start = int(request.headers.get("Range", "bytes=0-")[6:-1])
            return 206 if start else 200, {"ETag": '"of-the-storage"'}, VOCABULARY[start:]
        if path.startswith("/org/old-name/"):
            return 307, {"Location": path.replace("old-name", "model")}, b"Moved"
        if not path.startswith("/org/model/resolve/"):
            return 401, {"X-Error-Code": "RepoNotFound"}, b""
        revision, name = map(unquote, path.split("/", 5)[4:])
        commit = self.branches.get(revision, revision)
        if commit not in self.commits:
            return 404, {"X-Error-Code": "RevisionNotFound"}, b""
        headers = {"X-Repo-Commit": commit}
        content = self.commits[commit].get(name)
        if content is None:
            return 404, headers | {"X-Error-Code": "EntryNotFound"}, b""
        if name == "vocab.txt":
            headers |= {"X-Linked-Etag": f'"{ETAG}"', "X-Linked-Size": len(content)}
            return 302, headers | {"Location": f"{self.storage}/storage?secret"}, b"Found"
        etag = hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
        return 200, headers | {"ETag": f'W/"{etag}"'}, content

    def send_body(self, stream, body):
        stream.write(body)

    def alter(self, part, change):
        """Passes the answers for URLs that hold `part` through `change`."""
        answer = self.answer
        self.answer = lambda request: (
            change(*answer(request)) if part in request.url else answer(request)
        )

    def repair(self):
        vars(self).pop("answer", None)
        vars(self).pop("send_body", None)

    def ranges(self):
        return [r.headers.get("Range") for r in self.requests if "/storage" in r.url]


class User:
    def __init__(self, home, hub):
        self.home = home
        self.cache = home / ".cache" / "huggingface" / "hub"
        self.folder = self.cache / "models--org--model"
        self.snapshot = self.folder / "snapshots" / COMMIT
        self.partial = self.folder / "blobs" / f"{ETAG}.incomplete"
        self.environment = {"HOME": str(home), "HF_ENDPOINT": hub.url}

    def start(self, model="org/model", stderr=None, **variables):
        return subprocess.Popen(
            [sys.executable, "-S", "-c", LOAD, tercel._native.__file__, model],
            env=self.environment | variables,
            cwd=self.home,
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
        )

    def load(self, *arguments, **variables):
        return json.loads(finish(self.start(*arguments, **variables)))

    def refusal(self, *arguments, **variables):
        (line,) = finish(self.start(*arguments, **variables), status=1).splitlines()
        return line

    def download_with_huggingface_hub(self, *names):
        script = (
            "import huggingface_hub as hub, sys\n"
            "for name in sys.argv[1:]: hub.hf_hub_download('org/model', name)"
        )
        subprocess.run([sys.executable, "-c", script, *names], env=self.environment, check=True)


def finish(process, status=0):
    output = process.communicate(timeout=60)[0]
    assert process.returncode == status, output
    return output


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.fixture
def hub():
    with Hub() as server:
        yield server


@pytest.fixture
def user(tmp_path, hub):
    return User(tmp_path, hub)


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    path = tmp_path_factory.mktemp("tls") / "hub.pem"
    command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=hub"
    more = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "-"]
    path.write_bytes(subprocess.run(command.split() + more, check=True, capture_output=True).stdout)
    return path


def test_huggingface_hub_reads_our_cache(user):
    assert user.load() == CASED
    assert str((user.snapshot / "vocab.txt").readlink()) == f"../../blobs/{ETAG}"
    where = {"repo_id": "org/model", "cache_dir": user.cache}
    path = huggingface_hub.hf_hub_download(filename="vocab.txt", local_files_only=True, **where)
    assert path == str(user.snapshot / "vocab.txt")
    missing = huggingface_hub.try_to_load_from_cache(filename="tokenizer.json", **where)
    assert missing is huggingface_hub._CACHED_NO_EXIST
    report = huggingface_hub.scan_cache_dir(user.cache)
    assert not report.warnings
    assert [set(repository.refs) for repository in report.repos] == [{"main"}]


def test_we_read_the_cache_of_huggingface_hub(hub, user):
    hub.commits[COMMIT] |= LOWER_CASE
    user.download_with_huggingface_hub("vocab.txt", "tokenizer_config.json")
    hub.requests.clear()
    assert user.load(HF_HUB_OFFLINE="1") == UNCASED
    assert not hub.requests

    # Nothing says that the optional files are missing, so a hub that is down gets one try.
    hub.alter("", lambda *answer: (403, {}, b""))
    assert user.load() == UNCASED
    assert len(hub.requests) == 1

    # A hub that is up is asked once for each, and no file is fetched again.
    hub.repair()
    assert user.load() == UNCASED
    assert {request.method for request in hub.requests} == {"HEAD"}
    hub.requests.clear()
    assert user.load() == UNCASED
    assert not hub.requests


def test_a_listing_in_the_cache_tells_what_is_missing(hub, user):
    user.load()
    shutil.rmtree(user.folder / ".no_exist")
    (user.folder / "trees").mkdir()
    listing = {"format_version": 1, "files": {name: {"size": 0} for name in FILES}}
    (user.folder / "trees" / f"{COMMIT}.json").write_text(json.dumps(listing))
    hub.requests.clear()
    assert user.load() == CASED
    assert not hub.requests
    (user.snapshot / "tokenizer_config.json").unlink()
    assert "cannot get tokenizer_config.json" in user.refusal(HF_HUB_OFFLINE="1")


@pytest.mark.parametrize("mirror", [False, True])
def test_a_cached_model_needs_no_network(hub, user, mirror):
    if mirror:
        hub.alter("", lambda status, headers, body: (status, headers if body else {}, body))
    assert user.load() == CASED
    hub.requests.clear()
    assert user.load() == CASED
    assert not hub.requests


def test_a_server_that_is_no_hub_leaves_no_marks(hub, user):
    hub.alter("", lambda *answer: (404, {}, b""))
    assert "no such file or folder" in user.refusal()
    hub.alter("", lambda *answer: (200, {}, b"<html>Sign in</html>"))
    assert "does not answer like a Hugging Face hub" in user.refusal()
    assert not user.cache.exists()


def test_an_unfinished_model_is_not_taken_for_a_whole_one(hub, user):
    hub.commits[COMMIT] |= LOWER_CASE
    hub.alter("tokenizer_config", lambda *answer: (403, {}, b""))
    assert "cannot get tokenizer_config.json" in user.refusal()
    assert "HF_HUB_OFFLINE is set" in user.refusal(HF_HUB_OFFLINE="yes")
    hub.repair()
    assert user.load() == UNCASED


def test_all_files_come_from_one_commit(hub, user):
    hub.commits[NEXT_COMMIT] = FILES | LOWER_CASE

    def move_branch(*answer):
        hub.branches["main"] = NEXT_COMMIT
        return answer

    hub.alter("/main/", move_branch)
    assert user.load() == CASED
    assert (user.folder / "refs" / "main").read_text() == COMMIT


def test_revisions(hub, user):
    hub.commits[NEXT_COMMIT] = FILES | LOWER_CASE
    hub.branches["refs/pr/1"] = NEXT_COMMIT
    assert user.load("org/model@refs/pr/1") == UNCASED
    assert user.load(f"org/model@{NEXT_COMMIT}", HF_HUB_OFFLINE="1") == UNCASED
    assert user.load() == CASED
    assert len(hub.ranges()) == 1, "the two commits share a blob"
    assert 'no revision "v9"' in user.refusal("org/model@v9")


def test_a_renamed_model_is_followed_with_the_token(hub, user):
    assert user.load("org/old-name", HF_TOKEN="hf_secret") == CASED
    assert {r.headers["Authorization"] for r in hub.requests} == {"Bearer hf_secret"}


@pytest.mark.parametrize("other", ["host", "port"])
def test_the_token_stays_with_the_hub(hub, user, other):
    user.cache.mkdir(parents=True)
    (user.cache.parent / "token").write_bytes(b"\xef\xbb\xbfhf_secret\r\n")
    with Hub() as storage:
        hub.storage = storage.url if other == "port" else hub.url.replace("127.0.0.1", "localhost")
        assert user.load() == CASED
    seen = {
        ("/storage" in request.url, request.headers.get("Authorization"))
        for request in hub.requests + storage.requests
    }
    assert seen == {(False, "Bearer hf_secret"), (True, None)}


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"])
def test_certificates_are_checked(user, certificate, variable):
    with Hub(certificate) as secure:
        assert "certificate" in user.refusal(HF_ENDPOINT=secure.url)
        assert user.load(HF_ENDPOINT=secure.url, **{variable: certificate}) == CASED


def test_https_never_gives_way_to_http(hub, user, certificate):
    with Hub(certificate) as secure:
        secure.storage = hub.url
        assert "not HTTPS" in user.refusal(HF_ENDPOINT=secure.url, SSL_CERT_FILE=certificate)
    assert not hub.requests


def test_proxy(hub, user):
    with Hub() as proxy:
        assert user.load(http_proxy=proxy.url) == CASED
    assert proxy.requests[0].url.startswith(hub.url)
    assert not hub.requests


@pytest.mark.parametrize(
    ("variable", "cache"),
    [("HF_HUB_CACHE", "."), ("HF_HOME", "hub"), ("XDG_CACHE_HOME", "huggingface/hub")],
)
def test_where_the_cache_is(user, variable, cache):
    user.load(**{variable: "~/elsewhere"})
    assert (user.home / "elsewhere" / cache / user.folder.name / "blobs" / ETAG).exists()
    assert not user.cache.exists()


def test_broken_connections_are_resumed(hub, user):
    hub.send_body = lambda stream, body: stream.write(body[:30_000])
    assert user.load() == CASED
    assert hub.ranges() == [None] + [f"bytes={n}-" for n in range(30_000, len(VOCABULARY), 30_000)]


def test_a_busy_hub_is_asked_again(hub, user):
    statuses = [503, 429]
    hub.alter("", lambda *answer: (statuses.pop(), {"Retry-After": 0}, b"") if statuses else answer)
    assert user.load() == CASED
    hub.alter("", lambda *answer: (503, {"Retry-After": 0}, b""))
    assert "HTTP status 503" in user.refusal("org/other")


def test_a_killed_download_is_resumed(hub, user):
    killed = threading.Event()

    def stall(stream, body):
        stream.write(body[:30_000])
        if len(body) > 30_000:
            killed.wait(60)

    hub.send_body = stall
    with user.start() as process:
        wait_until(lambda: user.partial.exists() and user.partial.stat().st_size == 30_000)
        process.kill()
    killed.set()
    assert not os.path.lexists(user.snapshot / "vocab.txt")
    hub.repair()
    assert user.load() == CASED
    assert hub.ranges() == [None, "bytes=30000-"]


@pytest.mark.parametrize(
    "left",
    [b"wrong", VOCABULARY, VOCABULARY + b"more", VOCABULARY[::-1]],
    ids=["wrong", "whole", "long", "whole and wrong"],
)
@pytest.mark.parametrize("honours_ranges", [True, False])
def test_whatever_a_partial_file_holds(hub, user, left, honours_ranges):
    user.partial.parent.mkdir(parents=True)
    user.partial.write_bytes(left)
    if not honours_ranges:
        hub.alter("/storage", lambda *answer: (200, {}, VOCABULARY))
    user.load()
    assert (user.snapshot / "vocab.txt").read_bytes() == VOCABULARY
    assert not user.partial.exists()


@pytest.mark.parametrize(
    ("part", "damage", "message"),
    [
        ("/storage", bytes.upper, "checksum"),
        ("/storage", lambda body: body[:-1], f"{len(VOCABULARY)} bytes, got {len(VOCABULARY) - 1}"),
        ("/storage", lambda body: body + b"!", "got more"),
        ("tokenizer_config", lambda body: b"[]", "checksum"),
    ],
)
def test_a_damaged_download_is_not_kept(hub, user, part, damage, message):
    hub.alter(part, lambda status, headers, body: (status, headers, damage(body)))
    refusal = user.refusal()
    assert message in refusal
    assert "secret" not in refusal
    hub.repair()
    assert user.load() == CASED
    assert (user.snapshot / "vocab.txt").read_bytes() == VOCABULARY


def test_concurrent_loads_download_once_under_the_shared_lock(hub, user):
    lock_path = user.cache / ".locks" / user.folder.name / f"{ETAG}.lock"
    lock_path.parent.mkdir(parents=True)
    with lock_path.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        processes = [user.start() for _ in range(3)]
        wait_until(lambda: sum("vocab.txt" in request.url for request in hub.requests) >= 3)
        assert not hub.ranges()
    assert [json.loads(finish(process)) for process in processes] == [CASED] * 3
    assert len(hub.ranges()) == 1


def test_a_deleted_blob_is_fetched_again(user):
    user.load()
    (user.folder / "blobs" / ETAG).unlink()
    assert user.load() == CASED


@pytest.mark.parametrize("header", ["X-Linked-Etag", "X-Repo-Commit"])
def test_names_from_the_server_are_not_paths(hub, user, header):
    hub.alter("vocab", lambda status, headers, body: (status, headers | {header: "../out"}, body))
    assert 'got "../out"' in user.refusal()
    assert not list(user.home.rglob("out*"))


def test_refusals_say_what_to_do(hub, user):
    assert user.refusal("models/bret") == (
        "models/bret: no such file or folder, and cannot download it: "
        f"{hub.url} has no such model, or it is private and needs HF_TOKEN"
    )
    assert "HF_HUB_OFFLINE is set" in user.refusal(HF_HUB_OFFLINE="1")
    assert "HF_ENDPOINT must be a URL" in user.refusal(HF_ENDPOINT="127.0.0.1")
    assert "HF_TOKEN: expected an access token" in user.refusal(HF_TOKEN="two\nlines")
    (user.home / "file").touch()
    assert "Not a directory" in user.refusal(HF_HOME="file")
    del hub.commits[COMMIT]["vocab.txt"]
    assert user.refusal() == "org/model: the model has no tokenizer.json or vocab.txt"
    hub.alter("", lambda *answer: (403, {"X-Error-Code": "GatedRepo"}, b""))
    assert "accept its terms" in user.refusal("org/gated")
    hub.alter("", lambda *answer: (307, {"Location": "/again"}, b""))
    assert "redirected more than" in user.refusal("org/loop")


@pytest.mark.parametrize("disabled", ["0", "1"])
def test_a_terminal_shows_progress(hub, user, disabled):
    def slowly(stream, body):
        stream.write(body[:1000])
        time.sleep(0.15 if len(body) > 1000 else 0)
        stream.write(body[1000:])

    hub.send_body = slowly
    screen, terminal = pty.openpty()
    user.load(stderr=terminal, HF_HUB_DISABLE_PROGRESS_BARS=disabled)
    os.write(terminal, b"end")
    shown = b""
    while not shown.endswith(b"end"):
        shown += os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert (b"vocab.txt [" in shown) == (disabled == "0")
