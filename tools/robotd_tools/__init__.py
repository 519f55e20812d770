"""The command line, the monitor and reports."""
