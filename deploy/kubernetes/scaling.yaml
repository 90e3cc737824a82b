# Written by `handloom deploy` (fc4a5a9f68be), which does not overwrite your edits.
# Each release has its own backlog. To scale on it, name one with --tag.
