"""Training species models: from loads, from the history, and behind the Species page."""
