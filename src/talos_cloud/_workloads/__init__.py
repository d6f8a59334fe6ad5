"""Tasks, services and apps in the database: what should run, what does, and what it costs."""
