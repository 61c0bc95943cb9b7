"""How a request is carried from the socket to its route, and its reply back."""
