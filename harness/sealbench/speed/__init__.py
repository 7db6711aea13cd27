"""The `speed` suite: how near the designs come to what the machine allows."""
