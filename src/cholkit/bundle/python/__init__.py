"""Put a project's Python modules into one file, keeping what they mean.

`program` follows the imports, and `refusals` stops what no file could honour. Then `branches` gives
each module a branch of the file, from which Python imports it as a real module. Where `flatness`
finds that nothing could tell the difference, `flat` writes the modules into one namespace instead.
"""
