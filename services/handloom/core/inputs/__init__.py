"""What comes into a thread from outside: when it is admitted, and what it changes."""
