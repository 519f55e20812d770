"""A task: its reward, its episodes, and the scripts that reset the robot and explore for it."""
