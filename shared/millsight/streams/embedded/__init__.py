"""The embedded log: the transport of a single process, kept in SQLite."""
