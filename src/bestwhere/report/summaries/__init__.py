"""One module for each kind of result, with a `summarise(result)` that words it."""
