"""The HTML report: one file that holds its data, and the scripts in `assets/` that draw it.

`document` puts it together. `trials`, `files` and `trend` add as much to its `bundle` as there is room for.
"""
