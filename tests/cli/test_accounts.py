import json

from typer.testing import CliRunner

from millsight.cli.main import app
from millsight.config.settings import Settings
from millsight.dashboard.accounts import Accounts


def test_users_and_tokens_are_managed_by_command(tmp_path):
    def run(*words, typed=None):
        return CliRunner().invoke(app, [*words, "--data-dir", str(tmp_path)], input=typed)

    accounts = Accounts(Settings(data_dir=tmp_path))
    add = "users", "add", "Chief", "--role"
    assert "at least 8" in str(run(*add, "administrator", typed="short\n").exception)
    assert run(*add, "administrator", typed="a long phrase\r\n").exit_code == 0
    assert accounts.checked_secret("chief", "a long phrase")
    assert run("users", "change", "chief", "--password", typed="another phrase").exit_code == 0
    assert accounts.checked_secret("chief", "another phrase")

    token = run("tokens", "add", "ERP", "--role", "viewer").stdout.strip()
    assert accounts.with_token(token).name == "ERP"
    for kind, name, role in (("users", "Chief", "administrator"), ("tokens", "ERP", "viewer")):
        listed = json.loads(run(kind, "list", "--json").stdout)
        assert (listed["name"], listed["role"]) == (name, role)
        assert run(kind, "remove", name).stdout == f"Removed {name}.\n"
    assert not accounts.needs_sign_in
    assert accounts.with_token(token) is None
