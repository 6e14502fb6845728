"""pyresque beside real php-resque, live or from recordings."""
