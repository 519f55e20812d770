"""What happens on every frame of a bump robot, real or simulated: sensing and safety."""
