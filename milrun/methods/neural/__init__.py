"""Neural networks. PyTorch trains them, and NumPy alone predicts with them."""
