"""`cholkit selftest`: the library on the card at hand."""
