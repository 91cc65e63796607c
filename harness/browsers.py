"""Headless Chromium at a laptop's and a phone's size, and a reviewer's hands."""

import time

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from harness.programs import program

expect.set_options(timeout=30_000)

SIZES = {
    "laptop": {"viewport": {"width": 1280, "height": 720}},
    "phone": {"viewport": {"width": 360, "height": 700}, "has_touch": True, "is_mobile": True},
}
QUIET = ["--disable-background-networking", "--disable-component-update"]


class Screen:
    def __init__(self, page, size):
        self.page, self.size, self._pressed = page, size, (None, 0)
        self.status, self.shown = page.locator("#status"), page.locator("#record h2")

    def open(self, run, path="", name="reviewer-1"):
        if name:
            self.page.add_init_script(f"localStorage.reviewer ??= {name!r}")
        return self.page.goto(f"http://{run.service.api_address}/{path}")

    def choice(self, name):
        return self.page.locator("#classes li").filter(has=self.page.get_by_text(name, exact=True))

    def tap(self, target):
        target = self.page.get_by_role("button", name=target) if isinstance(target, str) else target
        target.wait_for()
        self._pause("pointer", 0.55, 0.2)
        target.tap() if self.size == "phone" else target.click()
        self._pressed = "pointer", time.monotonic()

    def press(self, keys):
        self._pause(keys[-1], 0.35, 0)
        self.page.keyboard.type(keys)
        self._pressed = keys[-1], time.monotonic()

    def move_on(self, keys):
        """Returns the id of the record that the keys were pressed on."""
        name = self.shown.inner_text()
        self.press(keys)
        expect(self.shown).not_to_have_text(name)
        return name

    def check(self):
        """Nothing is wider than the screen, and axe-core finds nothing serious, in light or in dark."""
        self.page.wait_for_load_state()
        assert self.page.evaluate("document.documentElement.scrollWidth") == SIZES[self.size]["viewport"]["width"]
        found = Axe().run(self.page).response["violations"]
        self.page.emulate_media(color_scheme="dark")
        found += Axe().run(self.page, options={"runOnly": ["color-contrast"]}).response["violations"]
        self.page.emulate_media(color_scheme="light")
        serious = [one for one in found if one["impact"] in ("serious", "critical")]
        assert [(one["id"], [node["html"] for node in one["nodes"]]) for one in serious] == []

    def _pause(self, what, if_again, least):
        """As a person would, or the page takes the press for the second half of a double one."""
        last, at = self._pressed
        self.page.wait_for_timeout(1000 * max(least, at + if_again * (what == last) - time.monotonic()))


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture(params=SIZES)
def screen(browser, request):
    with browser.new_context(**SIZES[request.param]) as context:
        page, problems = context.new_page(), []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda line: "Content Security Policy" in line.text and problems.append(line.text))
        yield Screen(page, request.param)
        assert problems == []
