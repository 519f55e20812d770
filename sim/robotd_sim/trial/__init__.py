"""`robotd trial`: an experiment file on a real robot, one life after another."""
