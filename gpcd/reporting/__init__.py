"""Tables, figures and reports, made from records and arrays. Nothing here trains."""
