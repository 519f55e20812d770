"""Learning from tables that other programs wrote."""
