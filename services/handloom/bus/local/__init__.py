"""The NATS server that Handloom runs for itself when no NATS_URL is set."""
