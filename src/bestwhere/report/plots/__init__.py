"""One module for each kind of result, and the drawing that they share.

A kind's module has `VIEWS`, which maps names to functions `(result, ax, *, options) -> Drawing`,
and `tour(result)`, the views worth showing, in order, with their options. The first is the default.
"""
