"""`replay`: a stored trial done again without its model."""
