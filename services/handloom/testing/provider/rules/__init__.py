"""One module per API: the requests that it refuses."""
