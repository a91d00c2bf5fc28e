"""The mode `profile`: where the time of one call goes, and what limits each kernel."""
