"""The rows of the table: each benchmark runs its jobs, and sets the figures beside a goal."""
