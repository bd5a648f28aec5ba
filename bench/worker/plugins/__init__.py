"""Loading a plugin, and saying what it is: its parameters, its code and its libraries."""
