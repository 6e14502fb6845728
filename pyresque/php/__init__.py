"""Running the application's PHP jobs. To the rest of pyresque, each class is one more handler."""
