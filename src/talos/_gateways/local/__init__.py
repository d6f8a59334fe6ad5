"""Models on this computer: choosing, downloading and serving them."""
