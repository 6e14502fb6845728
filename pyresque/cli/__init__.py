"""The three commands. They parse, call the rest of the package, and print."""
