"""What the supervisor and its workers say to each other. It needs no more than NumPy."""
