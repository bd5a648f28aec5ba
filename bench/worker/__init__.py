"""What runs beside plugin code, in a process of its own. `serve.py` lists what it can be asked."""
