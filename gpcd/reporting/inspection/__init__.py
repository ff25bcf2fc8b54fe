"""Opening finished runs again, to gather what figures and reports show."""
