"""What `pyresque demo` runs."""
