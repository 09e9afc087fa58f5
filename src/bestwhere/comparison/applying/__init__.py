"""Adding to a table's rows what a saved result says of each."""
