"""Pictures, sound and PDFs, from a server of files, from within the record, and from S3."""

import base64
import csv
import io
import threading
import wave
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import fsspec
import httpx
import pytest
from matplotlib.figure import Figure
from PIL import Image
from playwright.sync_api import expect
from pydantic import ValidationError

from harness.monitors import InMemory, tables
from harness.reviews import Seat, enqueue, review
from harness.traffic import traffic, write_reference
from monitor.messages.record import Record
from monitor.settings import ReviewSettings, Settings
from monitor.snapshots.refresh.refit import refit
from monitor.snapshots.store import Store
from monitor.web.media import Media

SCRIPT = b"<script>fetch('/ran')</script>"


def saved(save, *arguments, **options):
    save(file := io.BytesIO(), *arguments, **options)
    return file.getvalue()


def silence(file):
    with wave.open(file, "wb") as sound:
        sound.setparams((1, 1, 8000, 0, "NONE", ""))
        sound.writeframes(b"\x80" * 8000)


PNG = saved(Image.new("RGB", (40, 30), "teal").save, "png")
FILES = {
    "png": ("image/png", PNG),
    "wav": ("audio/wav", saved(silence)),
    "pdf": ("application/pdf", saved(Figure().savefig, format="pdf")),
    "svg": ("image/svg+xml", b'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9">' + SCRIPT + b"</svg>"),
    "page": ("text/html", SCRIPT),
}


@pytest.fixture
def files():
    """/KIND/anything is a file of that kind."""

    class Files(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            kind, content = FILES.get(self.path.split("/")[1], (None, b""))
            self.send_response(200 if kind else 404)
            for name, value in {
                "content-type": kind,
                "access-control-allow-origin": "*",
                "content-length": len(content),
            }.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

    with ThreadingHTTPServer(("127.0.0.1", 0), Files) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


def with_photos(path, address):
    rows = list(csv.DictReader(write_reference(path, rows=2_000).read_text().splitlines()))
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([[*rows[0], "Photo"], *([*row.values(), address(row["id"])] for row in rows)])
    return path


def whole(name, risk, **context):
    (record,), _ = traffic(1, seed=len(name))
    return review(name, risk, features=record["features"], context=context)


@pytest.mark.slow
def test_a_record_and_its_neighbours_are_seen_and_the_next_is_fetched_ahead(screen, tmp_path, loans_snapshot, files):
    path = with_photos(tmp_path / "reference.csv", lambda name: f"{files.url}/png/{name}.png")
    media = {"media": ["photo", "call", "letter"], "media_origins": [files.url]}
    run, page = (
        InMemory(tmp_path, loans_snapshot, review=media, reference={"path": path}, snapshots={"promotion": "manual"}),
        screen.page,
    )
    with run.running("curator"):
        inline = "data:image/png;base64," + base64.b64encode(PNG).decode()
        enqueue(
            run,
            [
                whole("a", 0.9, photo=inline, call=f"{files.url}/wav/without-an-ending", case="https://example.com/a"),
                whole("b", 0.8, photo=f"{files.url}/svg/b.svg", letter=f"{files.url}/pdf/b.pdf"),
                whole("c", 0.7, photo=f"{files.url}/gone/c.png", letter=f"{files.url}/page/c.pdf"),
                whole("d", 0.6, photo=f"http://localhost:{files.server_port}/png/d.png", letter="javascript:alert(1)"),
            ],
        )
        card = f"http://{run.service.api_address}/review/card?id=a"
        run.wait(lambda: all(httpx.get(card, trust_env=False).json()["record"]["media"][0]["neighbours"]))
        assert files.asked == []
        screen.open(run)
        own, first = page.locator(".own img"), page.locator(".others figure").first
        expect(own).to_have_js_property("naturalWidth", 40)
        expect(page.locator(".own audio")).to_have_js_property("duration", 1)
        expect(first.locator("img")).to_have_attribute(
            "src", f"{files.url}/png/{first.locator('.id').text_content()}.png"
        )
        expect(page.get_by_role("link", name="https://example.com/a")).to_have_attribute("rel", "noopener noreferrer")
        screen.check()
        screen.tap(own)
        expect(page.locator(".zoom img")).to_be_visible()
        screen.check()
        screen.tap("Close")
        run.wait(lambda: {"/svg/b.svg", "/pdf/b.pdf"} <= set(files.asked))

        screen.tap(screen.choice("no"))
        expect(own).to_have_js_property("naturalWidth", 9)
        assert page.locator(".own iframe").get_attribute("src").startswith("blob:")
        assert (files.asked.count("/svg/b.svg"), files.asked.count("/pdf/b.pdf")) == (1, 1)
        screen.tap(screen.choice("no"))
        expect(page.locator(".own", has_text="The link is broken")).to_have_count(2)
        screen.tap(screen.choice("no"))
        expect(page.locator(".own", has_text="not under review.media_origins")).to_have_count(2)
        assert (page.locator("a[href^=javascript]").count(), {"/ran", "/png/d.png"} & set(files.asked)) == (0, set())


def test_a_media_column_is_no_feature_however_few_values_it_has(tmp_path):
    path = with_photos(tmp_path / "reference.csv", lambda name: f"https://files.example.com/{name[-1]}.png")
    path.write_text("\n".join(path.read_text().splitlines()[:200]))
    settings = Settings(**tables(tmp_path, reference={"path": path}, review={"media": ["photo", "absent"]}))
    assert "Photo" not in Store(settings.snapshots).manifest(refit(settings, path).snapshot).inputs.names


@pytest.mark.parametrize(("privacy", "shown"), [({}, 2), ({"context": False}, 1), ({"features": ["x0"]}, 1)])
def test_privacy_hides_media_too(tmp_path, privacy, shown):
    media = Media(Settings(**tables(tmp_path, review={"media": ["photo", "scan"]}, privacy=privacy)))
    assert len(media.values_in(Record("a", {"x0": 1, "scan": "b"}, context={"photo": "a"}))) == shown


@pytest.mark.parametrize(
    "address",
    [
        "https://files.example.com.other.test/a.png",
        "https://files.example.com@other.test/a.png",
        "s3://files/snapshots/secret.json",
        "s3://files/photos-of-others/a.png",
        "data:text/html,<script>",
        "//files.example.com/a.png",
        {"url": "https://files.example.com/a.png"},
    ],
)
def test_nothing_is_loaded_or_signed_from_a_place_that_is_not_listed(tmp_path, address):
    origins = ["https://Files.example.com", "s3://files/photos"]
    media = Media(Settings(**tables(tmp_path, review={"media": ["photo"], "media_origins": origins})))
    assert (media.item(address).source, media.item("https://files.example.com/a.png?v=1").kind) == (None, "picture")


@pytest.mark.parametrize("origin", ["*", "https:", "https://*.example.com", "https://a.test/path", "https://a.test; x"])
def test_an_origin_is_one_place(origin):
    with pytest.raises(ValidationError, match="must be like"):
        ReviewSettings(media_origins=[origin])


@pytest.mark.slow
def test_s3_is_read_by_a_signed_link_that_the_pages_policy_allows(tmp_path, loans_snapshot, s3_server):
    fsspec.filesystem("s3", **s3_server.options).pipe_file("snapshots/photos/a b.png", PNG)
    media = {"media": ["photo"], "media_origins": ["s3://snapshots/photos"]}
    with InMemory(tmp_path, loans_snapshot, review=media, snapshots={"storage_options": s3_server.options}).running(
        "curator"
    ) as run:
        enqueue(run, [whole("a", 0.9, photo="s3://snapshots/photos/a b.png")])
        link = Seat(run.service.api_address).record()["media"][0]["own"]["source"]
        policy = httpx.get(f"http://{run.service.api_address}/", trust_env=False).headers["content-security-policy"]
    assert f"img-src 'self' data: {s3_server.options['endpoint_url']};" in policy
    assert (httpx.get(link, trust_env=False).content, "X-Amz-Expires=600" in link) == (PNG, True)
    assert httpx.get(link.partition("?")[0], trust_env=False).status_code == 403
