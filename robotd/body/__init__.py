"""What happens on every frame of a wheeled robot, real or simulated: sensing and safety."""
