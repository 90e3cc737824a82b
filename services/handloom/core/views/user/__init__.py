"""The user view: all that the person whom a thread serves may see of it.

It is an allow-list. Every edge that faces users encodes this view, and reads nothing else.
"""
