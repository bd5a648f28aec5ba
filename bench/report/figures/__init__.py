"""The page's figures. Each function yields `Drawing`s, and yields none where it does not apply."""
