FORCED_SETTINGS = {"fast": 0}
