"""The Species page, in a real Chromium."""

from playwright.sync_api import expect
from tests.dashboard.browser.steps import PHONE, width_of
from tests.dashboard.species_loads import deliver, taught
from tests.species.woods import TAUGHT


def test_from_no_model_to_a_working_one_on_a_phone(page, dashboard):
    truth = {}
    for number in range(8):
        truth |= deliver(dashboard, number, TAUGHT[:2] * 3)
    page.set_viewport_size(PHONE)
    page.goto(f"{dashboard.url}/species")
    expect(page.locator("#in-use")).to_contain_text("No model is in use")
    page.get_by_role("button", name="Train a new model").click()
    expect(page.locator("#models")).to_contain_text("training needs two")

    left = set(truth)
    while len(left) > 4:
        form = page.locator("#" + page.locator(".look-alikes").first.get_attribute("id"))
        ids = form.locator("[name=log]").evaluate_all("boxes => boxes.map(box => box.value)")
        [species] = {truth[log_id] for log_id in ids}
        if len(left) == len(truth):
            assert width_of(page) <= PHONE["width"]
            form.locator("img").last.click()
            ids.pop()
        if (button := form.locator(f"button[value={species}]")).count():
            button.click()
        else:
            form.get_by_label("Another species").fill(species)
            page.keyboard.press("Enter")
        expect(form).to_have_count(0)
        left -= set(ids)
    assert taught(dashboard) == {log_id: truth[log_id] for log_id in truth.keys() - left}

    page.get_by_role("button", name="Train a new model").click()
    expect(page.locator("#training")).to_be_visible()
    expect(page.locator("#comparison")).to_contain_text(
        "that neither learned from", timeout=240_000
    )
    [model] = dashboard.get("/api/species").json()["models"]
    assert model["species"] == list(TAUGHT[:2])
    assert model["comparison"]["loads"] == ["L7", "L6"]
    assert model["comparison"]["new"]["named"] >= 0.75
    assert model["comparison"]["new"]["names_right"] == 1
    page.get_by_role("button", name="Switch to it").click()
    expect(page.locator("#in-use")).to_contain_text(model["version"])
    page.get_by_role("button", name="Go back to no model").click()
    expect(page.locator("#in-use")).to_contain_text("No model is in use")
