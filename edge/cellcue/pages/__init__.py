"""What every HTML report and page shares: templates and style, colours, pictures and charts.

A template starts with `{% extends "base.html" %}` and fills the blocks `title`, `subtitle`,
`content` and, if it needs them, `head` and `scripts`. `style.css` lists the classes on offer.
"""

from cellcue.pages.environment import render, write_page

__all__ = ["render", "write_page"]
