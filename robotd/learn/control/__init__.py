"""Agents that choose actions in any world: bandits, tile-coded control and networks."""
