"""Child processes that never outlive cholkit, and what they print."""
