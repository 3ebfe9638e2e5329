import uuid
from contextlib import AsyncExitStack

import pytest

from millsight.config.settings import Settings
from millsight.streams.opening import choose_transport


def _settings_maker(tmp_path, kafka):
    prefix = f"test-{uuid.uuid4().hex[:8]}."

    def make(**streams):
        usual = {"kafka": kafka, "topic_prefix": prefix, "partitions": 2, "session_timeout_s": 6}
        return Settings(data_dir=tmp_path / "data", streams=usual | streams)

    return make


@pytest.fixture
def embedded(tmp_path):
    return _settings_maker(tmp_path, None)


@pytest.fixture
def kafka(tmp_path, kafka_address):
    return _settings_maker(tmp_path, kafka_address)


@pytest.fixture(params=["embedded", "kafka"])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
async def opened():
    """Opens transports, and closes them after the test."""
    async with AsyncExitStack() as stack:

        async def open_transport(settings, *readers):
            transport = choose_transport(settings)
            stack.push_async_callback(transport.close)
            await transport.open(readers)
            return transport

        yield open_transport
