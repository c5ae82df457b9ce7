"""Runs jobs: their shots and checks, frames side by side, and where pictures go."""
