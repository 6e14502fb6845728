"""Moving job classes from PHP to Python one at a time, and back."""
