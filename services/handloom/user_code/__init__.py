"""Where Handloom meets its users' code: calling it, what it is given, and what it returns."""
