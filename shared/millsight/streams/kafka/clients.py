"""Making and ending aiokafka clients, whose calls hang while a broker is away."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.errors import KafkaError
from aiokafka.helpers import create_ssl_context

from millsight.config.streams import StreamSettings, TlsSettings
from millsight.errors import UsageError
from millsight.streams.kafka import internals
from millsight.streams.transport import MEGABYTE, Interrupted

ASKING_S = 5.0
WRITING_S = 30.0
CLOSING_S = 2.0


class Clients:
    def __init__(self, settings: StreamSettings) -> None:
        self.settings = settings
        tls, sasl = settings.tls, settings.sasl
        self.options: dict[str, Any] = {
            "bootstrap_servers": [broker.strip() for broker in (settings.kafka or "").split(",")],
            "client_id": "millsight",
            "metadata_max_age_ms": 30_000,
            "security_protocol": ("SASL_" if sasl else "") + ("SSL" if tls else "PLAINTEXT"),
            "ssl_context": _tls_context(tls) if tls else None,
        }
        if sasl:
            self.options |= {
                "sasl_mechanism": sasl.mechanism,
                "sasl_plain_username": sasl.username,
                "sasl_plain_password": sasl.password.get_secret_value(),
            }

    @asynccontextmanager
    async def deadline(self, seconds: float) -> AsyncIterator[None]:
        """Turn a hang, or any failure of a client, into Interrupted."""
        try:
            async with asyncio.timeout(seconds):
                yield
        except TimeoutError:
            raise Interrupted(f"Kafka at {self.settings.kafka} does not answer") from None
        except (KafkaError, OSError) as error:
            raise Interrupted(f"Kafka at {self.settings.kafka}: {error}") from error
        except asyncio.CancelledError:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            # One of aiokafka's own tasks was cancelled. Passed on, this would end ours unnoticed.
            raise Interrupted(f"Kafka at {self.settings.kafka}: a request broke off") from None

    async def producer(self, **options: Any) -> AIOKafkaProducer:
        producer = AIOKafkaProducer(
            **self.options,
            enable_idempotence=True,
            max_request_size=int((self.settings.max_message_mb + 1) * MEGABYTE),
            **options,
        )
        return await self._started(producer)

    async def consumer(self, **options: Any) -> AIOKafkaConsumer:
        consumer = AIOKafkaConsumer(
            **self.options,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            fetch_max_bytes=8 * MEGABYTE,
            **options,
        )
        return await self._started(consumer)

    async def _started(self, client: Any) -> Any:
        try:
            async with self.deadline(WRITING_S):
                await client.start()
        except BaseException:
            await close(client)
            raise
        return client


async def close(client: AIOKafkaConsumer | AIOKafkaProducer) -> None:
    """Stop a client even if the broker is away: a producer left retrying could write later."""
    if not await _succeeds(client.stop()):
        connections = await internals.give_up(client)
        await _succeeds(connections.close())


async def _succeeds(closing: Coroutine[None, None, None]) -> bool:
    """In a task of its own, as it may swallow a cancellation, or raise one that nobody sent."""
    task = asyncio.create_task(closing)
    await asyncio.wait([task], timeout=CLOSING_S)
    return not task.cancel() and not task.cancelled() and task.exception() is None


def _tls_context(tls: TlsSettings) -> ssl.SSLContext:
    try:
        context: ssl.SSLContext = create_ssl_context(
            cafile=tls.ca_file, certfile=tls.cert_file, keyfile=tls.key_file
        )
    except OSError as error:
        files = ", ".join(str(file) for file in (tls.ca_file, tls.cert_file, tls.key_file) if file)
        raise UsageError(f"streams.tls: cannot use {files}: {error.strerror}") from None
    return context
