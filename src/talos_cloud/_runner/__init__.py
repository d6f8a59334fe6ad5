"""The first process of each container. It fetches its orders from the server, and carries them out."""
