"""The commands that an operator types. `cmd/main.py` lists them."""
