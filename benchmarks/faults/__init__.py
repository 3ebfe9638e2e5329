"""The same frames with and without faults must give the same logs, loads and alerts."""
