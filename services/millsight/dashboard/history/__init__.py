"""What the result topics have said, in SQLite."""
