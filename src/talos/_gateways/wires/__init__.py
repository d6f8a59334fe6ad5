"""The wire formats. Each has an encoder for requests and a decoder for replies."""
