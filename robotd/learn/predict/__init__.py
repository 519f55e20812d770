"""Learners of many predictions at once, over binary features."""
