"""Using the page as a person does, in a real browser."""

import shutil

from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

PATIENCE_S = 60
# The number that `write_numbered` put in the frame that the player shows.
FRAME_NUMBER = """(() => {
    const context = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
    context.drawImage(document.querySelector("video"), 0, 0, 80, 60);
    const bits = [...Array(8).keys()].map(i => context.getImageData(10 * i + 5, 4, 1, 1).data[0]);
    return bits.reduce((sum, level, i) => sum + ((level > 128) << i), 0);
})()"""


class Page:
    def __init__(self, browser, downloads):
        self.browser, self._downloads, self._home = browser, downloads, browser.window_handles[0]
        saving = {"behavior": "allow", "downloadPath": str(downloads)}
        browser.execute_cdp_cmd("Browser.setDownloadBehavior", saving)
        self.tab = self.new_tab()

    def close(self):
        """Close every tab that the test opened, and return what the browser has logged."""
        log = self.browser.get_log("browser")
        for tab in {*self.browser.window_handles} - {self._home}:
            self.to(tab).browser.close()
        self.to(self._home)
        return log

    def new_tab(self, url=None):
        self.browser.switch_to.new_window("tab")
        if url:
            self.open(url)
        return self.browser.current_window_handle

    def to(self, tab):
        self.browser.switch_to.window(tab)
        return self

    def open(self, url):
        self.browser.get("about:blank")  # or an address that differs only in its # is not loaded
        self.browser.get(url)

    def set_width(self, width_px):
        size = {"width": width_px, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)

    def js(self, expression, *arguments):
        return self.browser.execute_script(f"return {expression}", *arguments)

    def until(self, condition):
        """`condition` is a function, or an expression in JavaScript."""
        test = condition if callable(condition) else lambda: self.js(condition)
        wait = WebDriverWait(self.browser, PATIENCE_S, 0.05)
        return wait.until(
            lambda _: test(), f"{condition}; the page says {self.text('body')!r:.999}"
        )

    def find(self, selector):
        self.until(lambda: self.js("document.querySelector(arguments[0])", selector))
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        script = "[...document.querySelectorAll(arguments[0])].map(one => one.innerText)"
        return self.js(script, selector)

    def text(self, selector):
        return "\n".join(self.texts(selector))

    def until_text(self, selector, words):
        self.until(lambda: words in self.text(selector))

    def usable(self, selector):
        self.until(lambda: self.find(selector).is_enabled() and self.find(selector).is_displayed())
        return self.find(selector)

    def click(self, selector):
        self.usable(selector).click()

    def click_card(self, words):
        script = (
            "[...document.querySelectorAll('.card')]"
            ".find(x => x.checkVisibility() && x.innerText.includes(arguments[0]))"
        )
        self.until(lambda: self.js(script, words)).click()

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def fill(self, selector, text):
        self.usable(selector).send_keys(Keys.CONTROL, "a", Keys.NULL, text, Keys.ENTER, Keys.ESCAPE)

    def value(self, selector):
        return self.find(selector).get_attribute("value")

    def drag_zone(self):
        """From the picture's middle to the left and down, by an eighth and a quarter of it."""
        self.until("video.videoWidth")
        height = self.find("video").size["height"]
        width = height * self.js("video.videoWidth / video.videoHeight")
        drag = ActionChains(self.browser).send_keys("z").move_to_element(self.find("video"))
        drag.click_and_hold().move_by_offset(-round(width / 8), height // 4).release().perform()

    def until_paused_at(self, *frames):
        self.until(f"!player.isPlaying && !video.seeking && {[*frames]}.includes({FRAME_NUMBER})")

    def until_saved(self):
        self.until("!review.unsaved.length && !steps.pending")

    def download(self, action):
        shutil.rmtree(self._downloads, ignore_errors=True)
        action()

        def arrived():
            new = self._downloads.glob("[!.]*")
            return next((x for x in new if x.suffix != ".crdownload" and x.stat().st_size), None)

        return self.until(arrived)
