"""The second look: time spent, with the query in hand, on only its best few candidates."""
