"""HTTP: a gateway that every request passes, and the routes behind it."""
