"""TLS and SASL against a real broker."""

import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest
from tests.streams.stages import Counting, frame, pipeline_of, values
from tests.support.replica import wait_until

from millsight.config.settings import Settings
from millsight.errors import UsageError
from millsight.streams.opening import choose_transport
from millsight.streams.transport import Interrupted

LISTENERS = """
listeners=PLAINTEXT://127.0.0.1:{port},SSL://127.0.0.1:{tls},SASL_SSL://127.0.0.1:{sasl}
ssl.keystore.type=PKCS12
ssl.keystore.location={folder}/broker.p12
ssl.keystore.password=secret
ssl.truststore.location={folder}/trusted.jks
ssl.truststore.password=secret
ssl.client.auth=required
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
listener.name.sasl_ssl.plain.sasl.jaas.config={modules}.plain.PlainLoginModule \
  required user_mill="saw";
listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config={modules}.scram.ScramLoginModule required;
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config={modules}.scram.ScramLoginModule required;
"""


@pytest.fixture
def secured(own_broker):
    """The broker started again with a TLS listener and a SASL one, on the next two ports."""
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    folder, port = own_broker.folder, own_broker.port
    command = Path(f"/proc/{own_broker.pid}/cmdline").read_text().split("\0")[:-1]
    keytool = Path(command[0]).with_name("keytool")
    users = "SCRAM-SHA-256=[password=saw],SCRAM-SHA-512=[password=saw]"
    for step in (
        [
            "openssl",
            "req",
            "-x509",
            "-newkey",
            "rsa:2048",
            "-nodes",
            "-keyout",
            "key.pem",
            "-out",
            "cert.pem",
            "-subj",
            "/CN=mill",
            "-addext",
            "subjectAltName=IP:127.0.0.1",
        ],
        [
            "openssl",
            "pkcs12",
            "-export",
            "-in",
            "cert.pem",
            "-inkey",
            "key.pem",
            "-out",
            "broker.p12",
            "-passout",
            "pass:secret",
        ],
        [
            keytool,
            *[
                "-importcert",
                "-noprompt",
                "-file",
                "cert.pem",
                "-keystore",
                "trusted.jks",
                "-storepass",
                "secret",
            ],
        ],
        [
            *command[:-2],
            *f"kafka.admin.ConfigCommand --zookeeper 127.0.0.1:{port + 1} --alter "
            f"--add-config {users} --entity-type users --entity-name mill".split(),
        ],
    ):
        subprocess.run(step, cwd=folder, check=True, capture_output=True)
    own_broker.kill()
    listeners = LISTENERS.format(
        port=port,
        tls=port + 2,
        sasl=port + 3,
        folder=folder,
        modules="org.apache.kafka.common.security",
    )
    with Path(command[-1]).open("a") as properties:
        properties.write(listeners)
    time.sleep(7)  # ZooKeeper refuses the broker until its last session has timed out.
    with (
        (folder / "secured.log").open("w") as log,
        subprocess.Popen(command, stdout=log, stderr=log) as broker,
    ):
        try:
            wait_until(lambda: _listens(port + 3), "the secured broker", 90)
            yield own_broker
        finally:
            broker.kill()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


async def test_the_right_credentials_work_and_wrong_ones_are_refused(secured):
    trust = {"ca_file": secured.folder / "cert.pem"}
    identity = {"cert_file": secured.folder / "cert.pem", "key_file": secured.folder / "key.pem"}
    by_tls, by_sasl = (f"127.0.0.1:{secured.port + n}" for n in (2, 3))
    user = {"username": "mill", "password": "saw"}
    right = [
        {"kafka": by_tls, "tls": trust | identity},
        *(
            {"kafka": by_sasl, "tls": trust, "sasl": user | {"mechanism": mechanism}}
            for mechanism in ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
        ),
    ]
    for count, streams in enumerate(right, 1):
        settings = Settings(streams=streams | {"partitions": 2})
        async with pipeline_of(settings, Counting()).running() as pipeline:
            await pipeline.publish(frame("a"))
            await pipeline.drain()
        assert values(pipeline) == [f"{count}:"]

    wrong = [
        {"kafka": by_tls, "tls": trust},
        {"kafka": by_tls, "tls": identity},
        {"kafka": by_tls.replace("127.0.0.1", "localhost"), "tls": trust | identity},
        {"kafka": by_sasl, "tls": trust, "sasl": user | {"password": "axe"}},
    ]
    for streams in wrong:
        with pytest.raises(Interrupted, match=r"streams\.tls") as refusal:
            async with pipeline_of(Settings(streams=streams)).running():
                pass
        assert "axe" not in str(refusal.value)


def test_a_missing_certificate_is_named(tmp_path):
    streams = {"kafka": "127.0.0.1:9", "tls": {"ca_file": tmp_path / "ca.pem"}}
    with pytest.raises(UsageError, match=r"ca\.pem: No such file"):
        choose_transport(Settings(streams=streams))
