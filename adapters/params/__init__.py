"""A run's parameters: from config files, and from what a script printed before it trained."""
