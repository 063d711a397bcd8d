"""A report as a page of headings, tables and pictures, which HTML and Markdown both render."""
