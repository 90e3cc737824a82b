"""Everything that touches NATS. `bus.Bus` gathers the parts for one tenant."""
