"""Teams behind chat protocols: OpenAI's Chat Completions, AG-UI and the AI SDK's message stream.

Each encodes the user view, and speaks for the user whatever its token.
"""
