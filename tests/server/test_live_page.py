import threading
from contextlib import closing

import pytest
from playwright.sync_api import expect
from werkzeug.serving import make_server

from tests.support.browser import ODD_NAME, browser_page, fits
from tests.support.server import Server, weights

pytestmark = pytest.mark.slow


def test_the_page_follows_a_run(tmp_path):
    with (
        closing(Server(tmp_path, {ODD_NAME: "train", "b": "train", "c": "test"})) as server,
        browser_page() as page,
    ):
        site = make_server("127.0.0.1", 0, server.app, threaded=True)
        threading.Thread(target=site.serve_forever, daemon=True).start()
        home = f"http://127.0.0.1:{site.port}"
        page.goto(home + server.call("operator", "POST", "/live").json["path"])
        expect(page.locator("#now")).to_have_text("No run has been submitted yet.")

        run, queued = server.open_first_round(), server.submit().json["id"]
        server.upload("b", weights(1, 2, 3))
        expect(page.locator("#now")).to_have_text("Round 1 of 2: training. 1 of 2 clients have answered.")
        expect(page.locator("#waiting")).to_have_text(f"Waiting for {ODD_NAME}. The deadline is in 10 min.")
        expect(page.locator("#clients .working")).to_contain_text(f"{ODD_NAME}has a tasktraining client")
        server.coordinator.close_step()
        server.everyone_reports({"kind": "evaluate", "rmse": 1234567.25})
        page.get_by_text("Round 1: 1 trained, 1 absent, RMSE 1234567.2500 kW").click()
        expect(page.locator("#rounds tr", has_text=ODD_NAME)).to_contain_text("missed the deadline")
        expect(page.locator("#charts svg")).to_have_count(2)
        assert page.locator("b").count() == 0
        assert fits(page, 1280)
        assert fits(page, 375)
        assert page.evaluate(
            "[...document.querySelectorAll('svg text')].every(text => text.getBBox().x >= -1)"
        )
        expect(page.locator("#announcement")).to_have_text(f"Run {run} is running.")

        page.get_by_role("button", name=queued).press("Enter")
        expect(page.locator("#now")).to_have_text(f"It is queued behind run {run}.")
        expect(page.get_by_role("button", name=queued)).to_be_focused()
        page.reload()
        expect(page.locator("#title")).to_have_text(f"Run {queued}")
        page.get_by_role("button", name=run).click()
        expect(page.locator("#title")).to_have_text(f"Run {run}")
        server.call("operator", "POST", f"/runs/{queued}/cancel")
        server.call("operator", "POST", f"/runs/{run}/stop?failed=1")
        expect(page.locator("#now")).to_contain_text(
            "It is stopped. The command that followed the run met an error"
        )
        assert page.errors == []
        assert all(url.startswith((home, "data:")) for url in page.asked)
        server.call("operator", "POST", "/live")
        expect(page.locator("#trouble")).to_contain_text("This link is void")
        assert run not in page.locator("body").inner_text()
        for address in page.url, home:
            page.goto(address)
            expect(page.locator("pre")).to_have_text("fedload open")
        site.shutdown()
        site.server_close()
