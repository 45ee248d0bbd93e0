"""Training the action head, on clips of labelled events and of crowds in which nothing happens."""
