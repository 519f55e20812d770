"""Print each tick's predictions. Usage: python subscriber.py [ENDPOINT]"""

import sys

from robotd.client import Subscriber

for tick in Subscriber(*sys.argv[1:]).ticks():
    print(tick.ticks, tick.predictions, flush=True)
