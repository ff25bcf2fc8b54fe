import hashlib
import io
import tarfile
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from data_files import write

from gpcd.data.fetch import RemoteFile, fetch
from gpcd.errors import UserError
from gpcd.system.storage import data_root

pytestmark = pytest.mark.usefixtures("web")
FILE = RemoteFile("set/a.txt", "https://example.org/a.txt", hashlib.sha256(b"data").hexdigest())


@pytest.fixture
def server(monkeypatch):
    """A mirror that serves `data`, and promises twice as much for any file but a.txt."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", "4" if self.path == "/m/set/a.txt" else "8")
            self.end_headers()
            self.wfile.write(b"data")

    with HTTPServer(("127.0.0.1", 0), Handler) as mirror:
        threading.Thread(target=mirror.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("GPCD_MIRROR", f"http://127.0.0.1:{mirror.server_port}/m/")
        yield
        mirror.shutdown()


def test_a_download_is_kept(web):
    web[FILE.url] = b"data"
    [path] = fetch(FILE)
    web.clear()
    assert fetch(FILE) == [path] and path.read_bytes() == b"data"


@pytest.mark.parametrize(
    "mirrored, public", [(b"data", b"<html>"), (b"old", b"data"), (None, b"data")]
)
def test_the_good_copy_is_taken(web, tmp_path, monkeypatch, mirrored, public):
    monkeypatch.setenv("GPCD_MIRROR", str(write(tmp_path / "mirror", {FILE.name: mirrored})))
    web[FILE.url] = public
    assert fetch(FILE)[0].read_bytes() == b"data"


def test_a_mirror_at_a_url_comes_first(web, server):
    web[FILE.url] = b"public"
    assert fetch(replace(FILE, sha256=None))[0].read_bytes() == b"data"


def test_a_cut_download_is_not_kept(server):
    with pytest.raises(UserError, match="4 bytes read, 4 more expected"):
        fetch(RemoteFile("set/cut.txt", "https://example.org/cut.txt"))
    assert not any(data_root().rglob("*cut.txt"))


def test_one_error_names_each_file_its_url_and_its_place(web):
    other = RemoteFile("set/b.txt", "https://example.org/b.txt")
    web[FILE.url] = b"<html>Sign in</html>"
    with pytest.raises(UserError, match=r"(?s)SHA-256.*no route to host") as error:
        fetch(FILE, other)
    for file in (FILE, other):
        place = data_root() / "raw" / file.name
        assert file.url in str(error.value) and str(place) in str(error.value)
        assert not place.exists()


def test_a_wrong_file_put_there_by_hand_is_refused_but_kept():
    write(data_root() / "raw", {FILE.name: "mine"})
    with pytest.raises(UserError, match="the copy there is wrong"):
        fetch(FILE)
    assert (data_root() / "raw" / FILE.name).read_text() == "mine"


def test_a_member_of_an_archive(web):
    buffer, member = io.BytesIO(), tarfile.TarInfo("deep/down/a.txt")
    member.size = 4
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        archive.addfile(member, io.BytesIO(b"data"))
    web[FILE.url] = buffer.getvalue()
    assert fetch(replace(FILE, in_archive=True))[0].read_bytes() == b"data"
    with pytest.raises(UserError, match=r"the archive has no b\.txt"):
        fetch(replace(FILE, name="set/b.txt", in_archive=True))


def test_a_failed_download_does_not_blame_the_disk(web):
    with pytest.raises(UserError, match=r"tried https://example\.org/a\.txt") as error:
        fetch(FILE)
    assert "space" not in str(error.value)
