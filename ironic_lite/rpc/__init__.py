"""How the API reaches conductors."""
