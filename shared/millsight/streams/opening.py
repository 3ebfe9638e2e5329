"""The transport that the settings ask for."""

from millsight.config.settings import Settings
from millsight.streams.transport import Transport


def choose_transport(settings: Settings, *, only_looking: bool = False) -> Transport:
    if settings.streams.kafka:
        from millsight.streams.kafka.transport import KafkaTransport

        return KafkaTransport(settings.streams, only_looking=only_looking)
    from millsight.streams.embedded.log import EmbeddedLog

    return EmbeddedLog(settings.data_dir, settings.streams, only_looking=only_looking)
