"""The TALOS token: its events, its price, credit for payments and stakes, and buying it back."""
