"""What every long-running command needs: signals, logs, a title and a PID file."""
