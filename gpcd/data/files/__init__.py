"""Users' own files; docs/file-formats.md describes them."""
