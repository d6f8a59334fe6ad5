"""Installing, updating and removing Talos. An installer makes a bare copy, and that copy's `finish` does the rest."""
