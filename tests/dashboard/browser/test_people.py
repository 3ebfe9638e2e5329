"""Signing in, the People page and the Gate page, in a real Chromium."""

import re

from playwright.sync_api import expect
from tests.dashboard import mill
from tests.dashboard.browser.steps import PHONE, button

from millsight.events.manifests import Manifest


def test_signing_in_and_out(page, open_dashboard):
    dashboard = open_dashboard(password="open sesame").serve()
    page.goto(dashboard.url + "/loads?q=oak")
    # A browser gives the focus at its next frame, which may come after the page has loaded.
    expect(page.get_by_label("Password")).to_be_focused()
    page.keyboard.type("wrong\n")
    expect(page.get_by_role("alert")).to_have_text("That is not the password.")
    page.get_by_label("Password").fill("open sesame")
    button(page, "Sign in").click()
    expect(page.get_by_label("Search")).to_have_value("oak")
    button(page, "Sign out").click()
    page.wait_for_url(re.compile("sign-in"))
    page.goto(dashboard.url)
    expect(page.get_by_label("Password")).to_be_visible()


def test_the_first_administrator_adds_themselves_a_scaler_and_a_token(page, dashboard):
    def add_user(name):
        form = page.locator("#new-user")
        form.get_by_label("Name").fill(name)
        form.get_by_label("Password").fill("a long phrase")
        button(page, "Add user").click()

    page.goto(dashboard.url + "/people")
    add_user("Chief")
    expect(page.get_by_text("Your session has ended.")).to_be_visible()
    page.get_by_role("link", name="Sign in").click()
    page.wait_for_url(re.compile("sign-in"))
    page.get_by_label("Name").fill("chief")
    page.get_by_label("Password").fill("a long phrase")
    button(page, "Sign in").click()
    expect(page.get_by_role("link", name="Chief")).to_be_visible()

    add_user("<b>/?")
    page.locator("summary", has_text="<b>/?").click()
    user = page.locator("details[open]")
    user.get_by_label("Role").select_option("viewer")
    user.get_by_role("button", name="Save").click()
    expect(user.locator("summary")).to_contain_text("viewer")
    expect(user.get_by_label("Role")).to_have_value("viewer")
    page.once("dialog", lambda question: question.accept())
    user.get_by_role("button", name="Remove").click()
    expect(page.locator("summary")).to_have_count(1)

    page.locator("#new-token").get_by_label("Name").fill("ERP")
    button(page, "Make token").click()
    expect(page.locator("summary")).to_have_count(2)
    issued = page.get_by_label("Copy this")
    expect(issued).not_to_be_empty()
    assert dashboard.accounts.with_token(issued.input_value()).name == "ERP"


def test_a_truck_goes_from_the_gate_form_to_its_ticket_on_a_phone(page, open_dashboard):
    dashboard = open_dashboard(settings={"cameras": {"gate": {"kind": "truck"}}}).serve()
    page.set_viewport_size(PHONE)
    page.goto(dashboard.url + "/gate")
    page.get_by_label("Ticket or load number").fill("T 1/&")
    page.get_by_text("More from the papers").click()
    page.get_by_label("Species").fill("spruce, Scots pine")
    page.get_by_label("Gross weight").fill("15000")
    page.get_by_label("Tare weight").fill("41200")
    button(page, "Open the load").click()
    expect(page.get_by_role("alert")).to_contain_text("Tare weight (kg): must be less than")
    page.get_by_label("Tare weight").clear()
    button(page, "Open the load").click()
    expect(page.get_by_text("Load T 1/& is open")).to_be_visible()
    declared = dashboard.published[0].parse(Manifest).species
    assert [each.species for each in declared] == ["spruce", "Scots pine"]

    # The answer comes only after the live page has shown that the load is closed.
    page.evaluate("""() => {
        const promptly = fetch, form = document.querySelector("[data-method=DELETE]");
        window.fetch = async (...request) => {
            const answer = await promptly(...request);
            while (form.isConnected) await new Promise((done) => setTimeout(done, 10));
            return answer;
        };
    }""")
    button(page, "Close, and show the ticket").click()
    expect(page.get_by_text("Adding up the load")).to_be_visible()
    dashboard.feed(*mill.truck("T 1/&"))
    expect(page.get_by_role("article")).to_contain_text("2.83")
