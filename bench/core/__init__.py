"""Times fits with each of the core's own building blocks, and with a library in its place."""
