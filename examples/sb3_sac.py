"""Stable-Baselines3's SAC learns `mover` on a robot: python sb3_sac.py /dev/ttyUSB0"""

import sys

import gymnasium
from stable_baselines3 import SAC

with gymnasium.make("robotd.gym:robotd/Robot-v0", port=sys.argv[1], task="mover") as env:
    model = SAC("MlpPolicy", env, verbose=1)
    try:
        model.learn(12_800)  # some 25 minutes
    finally:
        model.save("mover")
