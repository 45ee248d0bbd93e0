"""Results in other tools' formats; a small writer for each."""
