"""A user's conversations and memories, served over the Model Context Protocol."""
