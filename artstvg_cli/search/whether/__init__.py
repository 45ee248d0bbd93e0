"""Whether: verifying a query's best candidates, and deciding which of them are found."""
