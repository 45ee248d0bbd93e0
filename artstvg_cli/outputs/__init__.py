"""What is made from a result, for people to look at."""
