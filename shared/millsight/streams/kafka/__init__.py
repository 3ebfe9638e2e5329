"""Kafka as the transport, through aiokafka."""
