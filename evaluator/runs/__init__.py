"""Boards, the runs on them, and their leaderboards."""
