"""The real daemon under load, over loopback: python -m benchmarks.load --help"""
