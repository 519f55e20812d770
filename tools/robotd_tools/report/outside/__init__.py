"""Results from other tools: tables of any shape, and folders of them, read as a study."""
