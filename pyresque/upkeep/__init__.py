"""What workers and schedulers both do besides their own work."""
