"""The pure heart: `fold` gives a thread's state, and `decide` gives the events now owed.

Nothing here does I/O, reads a clock, draws a random id or calls user code. States are immutable
and share structure, so trying an event out costs nothing to undo.
"""
