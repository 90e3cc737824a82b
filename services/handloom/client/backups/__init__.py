"""A whole tenant in one file."""
