"""Reach the goal of a generated maze, at five levels of difficulty."""

import gymnasium

gymnasium.register("grid_world/Maze-v0", entry_point="grid_world.environment:MazeEnv")
