"""What the API says of itself is true."""

import re
import shlex
from itertools import pairwise

import pytest
from tests.dashboard import mill


@pytest.fixture
def described(open_dashboard):
    """A dashboard with something behind each address, and each operation with its example."""
    dashboard = open_dashboard(settings={"cameras": {"CAMERA": {}}}).serve()
    load, *_ = results = mill.truck("T-1")
    dashboard.feed(*results, mill.alert("T-1", id="ALERT_ID"), mill.picture("PICTURE_ID"))
    api = dashboard.get("/api/openapi.json").json()
    operations = {
        (method.upper(), path): operation
        for path, methods in api["paths"].items()
        for method, operation in methods.items()
    }
    return dashboard, load, api, operations


def send(dashboard, load, method, example):
    _, *words = shlex.split(example.replace("\\\n", "").replace("EVENT_ID", load.id))
    address = next(word for word in words if word.startswith("$MILL")).removeprefix("$MILL")
    options = list(pairwise(words))
    form = dict(value.split("=") for flag, value in options if flag == "-F")
    contents = {"@stack.jpg": mill.some_jpeg(), "@manifests.csv": b"load_id,species\nT-1,oak"}
    files = {name: (value, contents[value]) for name, value in form.items() if value in contents}
    assert dict(options).get("-X", "POST" if form or "-d" in words else "GET") == method
    if "-d" in words:
        json = {"content": dict(options)["-d"], "headers": {"content-type": "application/json"}}
        return dashboard.http.request(method, address, **json)
    data = {name: value for name, value in form.items() if name not in files}
    return dashboard.http.request(method, address, data=data or None, files=files or None)


def test_each_example_is_well_formed_and_each_export_has_its_columns(described):
    dashboard, load, _, operations = described
    for (method, path), operation in operations.items():
        answer = send(dashboard, load, method, operation["x-example"])
        # Some name a thing that is not here, or are refused for what the others did before them.
        is_malformed = answer.status_code == 422 and re.match(r"\w+: ", answer.json()["detail"])
        assert answer.status_code < 500, (method, path)
        assert not is_malformed, (method, path, answer.text)
        if path.endswith(".csv"):
            headings = answer.content.decode("utf-8-sig").splitlines()[0].split(",")
            assert operation["x-columns"] == headings, path


def test_it_names_the_bearer_scheme_the_roles_and_the_shape_of_a_refusal(described):
    dashboard, _, api, operations = described
    assert api["components"]["securitySchemes"]["bearer"]["scheme"] == "bearer"
    assert api["security"] == [{"bearer": []}]
    for operation in operations.values():
        (content,) = operation["responses"]["422"]["content"].values()
        assert content["schema"]["$ref"].endswith("/ApiError")
    assert api["components"]["schemas"]["ApiError"]["properties"]["detail"]["type"] == "string"
    assert dashboard.http.get("/api/loads?limit=0").json() == {
        "detail": "limit: must be at least 1"
    }
    roles = [
        operations[method, "/api/cameras/{camera}/load"]["x-role"] for method in ("GET", "POST")
    ]
    assert roles == ["viewer", "scaler"]
