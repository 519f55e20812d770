"""One of Enki's robots as a board on the line protocol, on the file descriptor given.

python3 enki_board.py e-puck|thymio SEED FD

Enki is under the GPL, so this runs apart from robotd, in the system's Python with Debian's
python3-enki2. Enki has no bumper, so contact is worked out from the geometry. Its units are cm.
"""

import binascii
import math
import os
import random
import select
import sys
import time

import pyenki

FRAME_HZ, PACE, TIMEOUT_S = 50, 20, 0.25
# Its class; wheel base and top speed in mm; the bumper's radius in cm; each sensor's upper limit.
ROBOTS = {
    "e-puck": (pyenki.EPuck, 51, 128, 3.7, [4000] * 8),
    "thymio": (pyenki.Thymio2, 94, 166, 8.0, [4600] * 7),
}


def send(text):
    os.write(port, f"${text}*{binascii.crc_hqx(text.encode(), 0):04X}\n".encode())


def switches():
    """Whether a wall touches the left of its front half, and the right."""
    (x, y), left, right = robot.pos, False, False
    for gap, direction in ((width - x, 0), (height - y, 90), (x, 180), (y, 270)):
        bearing = (direction - math.degrees(robot.angle) + 180) % 360 - 180
        reach, askew = radius, math.radians(min(abs(bearing), 90))
        if name == "thymio" and askew > math.pi / 4:  # its sides are straight
            reach = 5.75 * math.cos(askew) + 5.5 * math.sin(askew)
        if gap < reach + 0.05:
            left, right = left or -20 < bearing < 90, right or -90 < bearing < 20
    return int(left), int(right)


name, rng, port = sys.argv[1], random.Random(sys.argv[2]), int(sys.argv[3])
kind, base_mm, top_mm_s, radius, highs = ROBOTS[name]
width, height = (radius * rng.uniform(12, 18) for _ in range(2))
world, robot = pyenki.World(width, height), kind()
robot.pos, robot.angle = (width / 2, height / 2), rng.uniform(-3, 3)
world.addObject(robot)
sensors = " ".join(f"ir{n}:0:{high}:log" for n, high in enumerate(highs))
figures = f"frame_hz={FRAME_HZ} wheel_base_mm={base_mm} top_speed_mm_s={top_mm_s}"
wheels, heard, driven_at, due = (0, 0), b"", 0.0, time.monotonic()
greeted = False
while True:
    due = max(due + 1 / FRAME_HZ / PACE, time.monotonic())
    while select.select([port], [], [], max(due - time.monotonic(), 0))[0]:
        *lines, heard = (heard + os.read(port, 4096)).split(b"\n")
        for words in (line.decode().strip("$").partition("*")[0].split() for line in lines):
            if words == ["H"]:
                greeted = True
                send(f"S bump_left bump_right {sensors} {figures}")
            elif words[:1] == ["D"]:
                wheels, driven_at = (int(words[1]), int(words[2])), time.monotonic()
    wheels = wheels if time.monotonic() - driven_at < TIMEOUT_S else (0, 0)
    robot.leftSpeed, robot.rightSpeed = wheels[0] / 10, wheels[1] / 10
    world.step(1 / FRAME_HZ)
    if greeted:
        values = (*wheels, *switches(), *robot.proximitySensorValues)
        send("F " + " ".join(str(int(value)) for value in values))
