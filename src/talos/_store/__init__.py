"""What a session leaves on disk: its journal, blobs and checkpoints."""
