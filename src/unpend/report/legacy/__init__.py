"""The text layouts, until text is rendered from the Page."""
