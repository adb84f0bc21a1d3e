"""Many runs, over settings and seeds, compared in one table."""
