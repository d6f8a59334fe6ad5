"""Settings, the database, money and logs."""
