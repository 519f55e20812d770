import math

RECEIVERS_MM = 153  # ahead of the robot's centre


def face_dock(physics, mm=150, off_axis_deg=0.0, askew_deg=0.0):
    """Put the receivers this far from the emitter, facing it but for `askew_deg`."""
    dock, now = physics.dock, physics.now[0]
    outwards = dock.facing + math.radians(off_axis_deg)
    heading = outwards + math.pi + math.radians(askew_deg)
    now["x_mm"] = dock.x_mm + mm * math.cos(outwards) - RECEIVERS_MM * math.cos(heading)
    now["y_mm"] = dock.y_mm + mm * math.sin(outwards) - RECEIVERS_MM * math.sin(heading)
    now["heading"], now["clear_mm"] = heading, 0
