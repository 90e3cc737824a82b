"""Calling an agent over A2A. `node` and `reports` can be imported without the SDK."""
