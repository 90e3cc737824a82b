"""What a worker does about releases: it names its own, and takes runs over from others."""
