"""The agent of a bump robot: it predicts bumps, drives for reward, and can be taught."""
