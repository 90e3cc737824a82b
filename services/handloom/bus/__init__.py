"""How Handloom keeps its data in NATS. `bus.Bus` gathers the parts for one tenant."""
