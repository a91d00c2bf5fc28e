"""Upload a submission through GPU MODE's client, and judge what comes back."""
