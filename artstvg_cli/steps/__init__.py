"""What each kind of step looks like along a visit. `kind.py` has the protocol."""
