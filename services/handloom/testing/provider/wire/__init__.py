"""One module per API: how it spells requests, replies and errors."""
