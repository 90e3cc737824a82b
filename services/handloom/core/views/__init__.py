"""What readers see of a thread. The client, the projector, the CLI and the console all use these.

Each view is a pure function of the thread's events, or of its folded state.
"""
