"""For plugin authors: a package to start from, and checks of the contract."""
