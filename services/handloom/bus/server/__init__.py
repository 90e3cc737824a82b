"""Connects to a NATS server, and sets up and checks what Handloom needs of it."""
