"""`auto`: many learners, each weighted by how well it predicts held-out training bags."""
