"""One adapter for each API. Importing one imports its SDK."""
