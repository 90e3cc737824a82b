"""What every team has, whatever its pattern: progress, stop conditions, limits and a budget."""
