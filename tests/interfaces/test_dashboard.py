import http.client
import shutil
import threading
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

import osship
from tests.helpers import put

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
ODD_NAME = "<img src=x> #1"


@pytest.fixture
def server(run):
    shutil.copytree(run, Path("runs", ODD_NAME))
    with osship.open_dashboard(port=0) as server:
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def status(server, path, **headers):
    connection = http.client.HTTPConnection(*server.server_address)
    connection.request("GET", path, headers=headers)
    with connection.getresponse() as response:
        return response.status


def test_only_run_pictures_are_served_and_only_on_loopback(server, tmp_path):
    Path("runs", ODD_NAME).rename("runs/a")
    Path("runs/a/samples/0000009.jpg").symlink_to(put(tmp_path / "private.jpg"))
    assert server.server_address[0] == "127.0.0.1"
    assert status(server, "/samples/a/0000003.jpg") == 200
    for path in ("/samples/a/0000009.jpg", "/samples/a/..%2Fconfig.yaml", "/../private.jpg"):
        assert status(server, path) == 404
    assert status(server, "/state.json", Host="other.example") == 403


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
@pytest.mark.usefixtures("metric_weights")
def test_the_page_follows_the_runs_in_a_browser(server, train):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text))
        page.goto(server.url)
        expect(page.locator("#runs label")).to_have_text([ODD_NAME])

        train("cut", steps=7, out="runs/cut")
        osship.compare(limit=2, lpips_limit=1, wandb="disabled")
        expect(page.locator("#comparison table")).to_have_count(3, timeout=15_000)
        expect(page.locator("#runs label")).to_have_text([ODD_NAME, "cut"])
        expect(page.locator('svg[aria-label="G/adversarial"] polyline')).to_have_count(2)
        expect(page.locator("#config tr", has_text="network.cycle_weight")).to_have_count(1)
        expect(page.locator("#config tr", has_text="network.width")).to_have_count(0)
        captions = page.locator("#viewer figcaption")
        expect(captions).to_have_text(["Input", f"{ODD_NAME}, step 4", "cut, step 7"])
        page.locator("#step").fill("0")
        expect(captions).to_have_text(["Input", f"{ODD_NAME}, step 3", "cut, step 3"])
        expect(page.locator("#samples img")).to_have_js_property("naturalWidth", 516)
        page.get_by_label("cut", exact=True).uncheck()
        expect(captions).to_have_count(2)
        assert errors == []
