"""Who is calling, and how much an end user may ask."""
