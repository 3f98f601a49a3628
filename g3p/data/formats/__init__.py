"""One reader per format. Each turns its source into a `Table`; `opening` chooses among them."""
