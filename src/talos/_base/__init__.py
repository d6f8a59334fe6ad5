"""Small pieces that every floor uses."""
