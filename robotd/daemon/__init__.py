"""The real-time loop, the wheel guard, storage and sockets."""
