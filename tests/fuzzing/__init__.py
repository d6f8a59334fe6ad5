"""What must hold for any input to each parser. `bench/fuzz.py` hunts with these, and `test_fuzzing.py` replays them.

A target has `check(data, scratch)`, its `SEEDS`, `WORDS` to put in the place of a value, and the inputs `FOUND` so far.
"""

TARGETS = ("streams", "journal", "shell", "edits", "settings", "mcp_settings", "front_matter")
ODD_JSON = [
    *"""null true 0 -1 1.5 1e308 1e999 NaN "" "x" "7" [] {} [null] [[]] [{}] ["x"] {"type":[]} {"a":null}""".split(),
    *('"\\ud83d"', '"\\u0000"', '"²"', '" "', "9" * 20, "9" * 400, "[" * 600 + "]" * 600),
]
