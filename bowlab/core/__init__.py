"""What every layer uses: errors, seeds, hashes, safe writing, parallelism and the cache."""
