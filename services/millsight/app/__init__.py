"""What the commands do: hosting stages, checking a set-up, and wiring the services together."""
