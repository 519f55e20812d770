"""The robot agent: it puts the parts together, and has the scripts."""
