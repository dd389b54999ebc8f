"""One module a format. `formats` chooses among them."""
