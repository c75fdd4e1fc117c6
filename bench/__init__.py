"""Onward and its peers, timed turn about. README.md beside this file has the method."""
