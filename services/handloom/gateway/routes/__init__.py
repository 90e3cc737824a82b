"""The HTTP routes, one file to a topic. Each route is a call to the client."""
