"""The HTTP routes, one module to a topic. Each route states its access rule with `@allow`.

A module's `router` is served under `/v1`. Its `install(app)` adds whatever stands elsewhere.
"""
