"""The experiment runner: from a file of settings to a folder of seeded runs."""
