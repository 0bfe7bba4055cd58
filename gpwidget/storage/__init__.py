"""The saved format, its migrations, and files on disk."""
