"""The ids of the Open Interface's sensor packets that robotd reads or emulates, and their bits."""

BUMPS_AND_DROPS = 7
WALL = 8
CLIFFS = (9, 10, 11, 12)  # from left to right
OVERCURRENTS = 14
INFRARED_OMNI = 17
BUTTONS = 18
DISTANCE, ANGLE = 19, 20  # in mm and degrees, since each was last read
CHARGING_STATE = 21
VOLTAGE, CURRENT, TEMPERATURE = 22, 23, 24  # in mV, mA and °C
CHARGE, CAPACITY = 25, 26  # in mAh
WALL_SIGNAL = 27
CLIFF_SIGNALS = (28, 29, 30, 31)
CHARGING_SOURCES = 34
MODE = 35
SONG, SONG_PLAYING = 36, 37
STREAM_PACKETS = 38
ASKED_SPEED, ASKED_RADIUS, ASKED_RIGHT, ASKED_LEFT = 39, 40, 41, 42

# Only a Create 2 has the rest.
ENCODERS = (43, 44)  # left and right
LIGHT_BUMPER = 45
LIGHTS = (46, 47, 48, 49, 50, 51)  # from left to right
INFRARED_LEFT, INFRARED_RIGHT = 52, 53
MOTOR_CURRENTS = (54, 55)  # left and right
STASIS = 58  # 1 while the caster rolls forward, and more if its sensor is disabled

BUMP_RIGHT_BIT, BUMP_LEFT_BIT, WHEEL_DROP_BITS = 0b1, 0b10, 0b1100  # of BUMPS_AND_DROPS
WHEEL_OVERCURRENT_BITS = 0b11000  # of OVERCURRENTS
CHARGING_STATES = (1, 2, 3)  # reconditioning, full and trickle charging
