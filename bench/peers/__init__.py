"""Other ways to do the same work. Each is a program, which processes.peer() starts."""
