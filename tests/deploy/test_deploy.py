"""deploy/, checked with the tools that read it."""

import json
import os
import re
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest
from tests.support.broker import free_ports
from tests.support.replica import Replica, wait_until
from typer.main import get_command

from millsight.app.stages import StageName
from millsight.cli.main import app
from millsight.config.loading import load_settings

DEPLOY = Path(__file__).parents[2] / "deploy"


def tool(name):
    return shutil.which(name) or pytest.skip(f"needs {name}")


def call(name, *arguments, **options):
    finished = subprocess.run([tool(name), *arguments], capture_output=True, text=True, **options)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


def test_the_alert_rules_fire_when_they_should():
    call("promtool", "check", "config", DEPLOY / "prometheus/prometheus.yml")
    call("promtool", "test", "rules", DEPLOY / "prometheus/alerts.test.yml")


def test_compose_runs_every_stage_and_opens_only_loopback():
    passwords = {"DASHBOARD_PASSWORD": "long enough", "GRAFANA_PASSWORD": "x"}
    command = ("--profile", "webhook", "config", "--format", "json")
    services = json.loads(call("docker-compose", *command, cwd=DEPLOY, env=os.environ | passwords))[
        "services"
    ]
    serve = get_command(app).commands["serve"]
    for name in StageName.__args__:
        arguments = services[name]["entrypoint"][2:] + services[name]["command"]
        assert serve.make_context("serve", arguments).params["stage"] == name
    ports = [port for service in services.values() for port in service.get("ports", ())]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
    assert [name for name in services if "build" in services[name]] == ["detector"]
    assert load_settings(DEPLOY / "mill/millsight.toml").cameras


def test_prometheus_scrapes_what_the_rules_and_panels_ask_for(tmp_path):
    prometheus, address = tool("prometheus"), f"127.0.0.1:{free_ports()}"
    panels = json.loads((DEPLOY / "grafana/dashboards/millsight.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    rules = (DEPLOY / "prometheus/alerts.yml").read_text()
    wanted = set(re.findall(r"millsight_\w+", rules + " ".join(queries)))

    def ask(path, **parameters):
        try:
            answer = httpx.get(
                f"http://{address}/api/v1/{path}", params=parameters, timeout=120, trust_env=False
            )
        except httpx.TransportError:
            return None
        return answer.json()["data"] if answer.is_success else None

    with ExitStack() as stack:
        mill = Replica(tmp_path / "run.log", "run", "--config", DEPLOY / "mill/millsight.toml")
        stack.callback(mill.end)
        wait_until(mill.is_healthy, "the stages")
        call("promtool", "check", "metrics", input=mill.get("/metrics").text)
        targets = [{"targets": [mill.url.removeprefix("http://")]}]
        job = {"job_name": "millsight", "scrape_interval": "1s", "static_configs": targets}
        (tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
        options = [
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=.",
            f"--web.listen-address={address}",
        ]
        server = stack.enter_context(subprocess.Popen([prometheus, *options], cwd=tmp_path))
        stack.callback(server.kill)
        wait_until(lambda: (ask("query", query="up") or {}).get("result"), "a whole scrape")
        assert {name.removesuffix("_bucket") for name in wanted} <= ask("metadata").keys()
        assert all(ask("query", query=query) is not None for query in queries)


def test_systemd_takes_the_unit(millsight_command, tmp_path):
    text = (DEPLOY / "millsight.service").read_text()
    unit = tmp_path / "millsight.service"
    unit.write_text(text.replace("/opt/millsight/bin/millsight", millsight_command))
    checked = subprocess.run([tool("systemd-analyze"), "verify", unit], capture_output=True)
    # It only warns of a misspelt setting.
    assert (checked.returncode, b"millsight.service" in checked.stderr) == (0, False), checked
    command, *words = re.search("^ExecStart=\\S+ (.*)", text, re.M)[1].split()
    known = {name for each in get_command(app).commands[command].params for name in each.opts}
    assert set(words[::2]) <= known
