"""What the daemon runs on: a clock, a table of jobs, workers and a database, each real or virtual."""
