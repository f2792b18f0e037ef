"""The command line, one command to a file. A command imports what it needs when it runs, so help is quick."""
