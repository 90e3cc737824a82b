"""Forking, exporting, importing and erasing threads."""
