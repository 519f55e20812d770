"""Real robots: protocols, the port and the link, the wheel guard, the states, and the doctor."""
