"""What Handloom stores and sends: events, messages, team topology and subjects."""
