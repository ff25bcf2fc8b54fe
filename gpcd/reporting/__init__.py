"""All that is made from finished runs: tables, figures and reports."""
