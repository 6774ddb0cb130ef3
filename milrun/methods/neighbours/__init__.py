"""Wang & Zucker's lazy learners: they keep the training bags, and the nearest ones vote."""
