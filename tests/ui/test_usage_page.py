"""The page of what was spent, in Chromium."""

from playwright.sync_api import expect
from pytest import approx

from tests.support.billing import Billing, used


def test_from_the_total_to_the_loop_that_cost_most(page, add):
    add(Billing("a").fail(4, used(100_000, 80_000)).records, "a.jsonl")
    add(Billing("b").turn(used(100_000, 80_000), day=40).turn(used(9, 9), "mystery").records, "b.jsonl")
    page.get_by_role("link", name="Usage").click()
    expect(page.locator(".stats > div").first).to_contain_text("≥ $9.00")
    expect(page.locator(".stats > div").last).to_contain_text("Inside loops$3.00")
    expect(page.locator("#groups tr", has_text="mystery")).to_contain_text("unpriced")
    expect(page.get_by_text("list prices")).to_be_visible()
    page.wait_for_load_state()  # the stylesheet resizes the chart
    first, second = (
        bar.bounding_box() for bar in page.get_by_role("img", name="Cost by day").locator("g").all()
    )
    assert first["height"] / second["height"] == approx(5, rel=0.02) and first["x"] < second["x"]

    page.get_by_label("Before").fill("2025-11-01")
    page.get_by_role("button", name="Filter").click()
    page.get_by_role("link", name="Month", exact=True).click()
    expect(page.locator("#groups tbody tr")).to_contain_text(["2025-10"])
    expect(page.locator(".stats > div").first).to_contain_text("Cost$7.50")
    page.locator("#loops").get_by_role("link").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Start a")
