"""`gate`: the old and the new skill on the same fixtures, until the evidence settles it."""
