"""Joins a store to the engine: conversations, their background work, and their async twin."""
