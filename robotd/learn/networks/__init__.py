"""Small neural networks, for any agent that needs one."""
