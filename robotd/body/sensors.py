"""Each Create's own sensors, as its driver and the arena both report them."""

from robotd.learn.spec import Signal

_LIGHTS = ("left", "front_left", "center_left", "center_right", "front_right", "right")

# Reflected light falls with the square of the distance, so it is tiled on a log scale.
CREATE2 = tuple(Signal(f"light_{side}", 0, 4095, log=True) for side in _LIGHTS)
CREATE1 = (Signal("wall_signal", 0, 4095, log=True),)
