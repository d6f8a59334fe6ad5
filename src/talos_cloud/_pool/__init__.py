"""Models, search and media, bought from providers and charged to credit."""
