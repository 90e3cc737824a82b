"""The team classes. Each declares the shape that its namesake in `core.patterns` runs."""
