"""What a person decided about hits, and the hits that are left by it. Results never change."""
