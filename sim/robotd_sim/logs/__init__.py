"""A robot's log as other programs saved it: a table, a serial capture or a ROS export."""
