# Written by `handloom deploy` (e902bbaf8c19), which does not overwrite your edits.
# The Dockerfile reads this.
team_file: services/handloom/cli/demo_team.py
tracked_despite_rules: []
outside_imports: []
