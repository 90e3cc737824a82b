"""The rules that every team shares, whatever its pattern."""
