"""Small things that every layer needs: files, digests, phrases and the machine."""
