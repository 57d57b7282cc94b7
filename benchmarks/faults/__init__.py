"""The long runs of the fault tests."""
