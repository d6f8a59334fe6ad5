"""People, their keys, teams, plans and top-ups."""
