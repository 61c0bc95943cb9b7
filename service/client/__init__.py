"""The HTTP client that Python users and the command line share."""
