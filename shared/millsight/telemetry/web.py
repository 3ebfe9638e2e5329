"""`/metrics` and `/healthz`, in front of the dashboard's pages if there are any."""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import cache

import prometheus_client as prometheus
import uvicorn
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from millsight.errors import UsageError
from millsight.telemetry import health


def with_probes(pages: ASGIApp | None, is_ready: Callable[[], bool]) -> ASGIApp:
    _tidy_registry()

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        answer: ASGIApp
        if scope["path"] == "/metrics":
            answer = Response(
                prometheus.generate_latest(), media_type=prometheus.CONTENT_TYPE_PLAIN_0_0_4
            )
        elif scope["path"] == "/healthz":
            problems = health.problems()
            ready = is_ready()
            status = "unhealthy" if problems else "ok" if ready else "starting"
            found = {"problems": problems, "warnings": health.warnings()}
            answer = JSONResponse(
                {"status": status, "ready": ready, **found}, 200 if status == "ok" else 503
            )
        elif not pages:
            answer = PlainTextResponse("This stage serves /metrics and /healthz.", 404)
        elif not is_ready():
            answer = PlainTextResponse("millsight is starting.", 503, {"Refresh": "1"})
        else:
            answer = pages
        await answer(scope, receive, send)

    return app


@asynccontextmanager
async def serving(app: ASGIApp, host: str, port: int) -> AsyncIterator[str]:
    """Serve for the length of the block, which is given the address."""
    is_ipv6 = ":" in host
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if is_ipv6 else socket.AF_INET
        )
    except OSError as error:
        raise UsageError(f"cannot listen on {host} port {port}: {error.strerror}") from None
    # asyncio sets this only on sockets of its own; without it each answer waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(
        app,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        timeout_graceful_shutdown=1,
    )
    server = _Server(config)
    with listener:
        served = asyncio.create_task(server.serve([listener]))
        try:
            yield f"http://{f'[{host}]' if is_ipv6 else host}:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            await served


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The stages stop first, so the signals are not uvicorn's to take."""
        yield


@cache
def _tidy_registry() -> None:
    """Every name starts with millsight_, those of the process too."""
    prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]
    for own in (
        prometheus.GC_COLLECTOR,
        prometheus.PLATFORM_COLLECTOR,
        prometheus.PROCESS_COLLECTOR,
    ):
        with suppress(KeyError):
            prometheus.REGISTRY.unregister(own)
    prometheus.ProcessCollector(namespace="millsight")
