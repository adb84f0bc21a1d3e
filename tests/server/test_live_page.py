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
        expect(page.locator("#now")).to_have_text(
            f"Run {run}: round 1, training. 1 of 2 clients have answered."
        )
        expect(page.locator("#clients .working")).to_have_text(f"{ODD_NAME}training, working")
        server.coordinator.close_step()
        server.everyone_reports({"kind": "evaluate", "rmse": 0.25})
        page.get_by_text("Round 1: 1 trained, 1 absent, RMSE 0.2500 kW").click()
        expect(page.locator("#rounds tr", has_text=ODD_NAME)).to_contain_text("missed the deadline")
        expect(page.locator("#charts svg")).to_have_count(2)
        assert page.locator("b").count() == 0
        assert fits(page, 1280)
        assert fits(page, 375)

        page.get_by_role("button", name=queued).click()
        expect(page.locator("#now")).to_have_text(f"Run {queued} is queued behind run {run}.")
        assert page.errors == []
        assert all(url.startswith((home, "data:")) for url in page.asked)
        server.call("operator", "POST", "/live")
        expect(page.locator("#trouble")).to_contain_text("This link is void")
        site.shutdown()
        site.server_close()
