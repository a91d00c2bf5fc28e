"""Join a project's Python modules into one namespace, keeping what they mean.

`survey` sizes the modules up. `scan` reads one into an `outline`, and `graph` follows the imports.
`symbols` works out which variable each name means, and `naming` settles the clashes. `rewrite`
edits each module to match, and `layout` puts the pieces in the order in which Python runs them.
"""
